//! What package code finds in its container, and what it cannot reach.

use crate::support::{JULIA, Package, Project, conda, has};

const CHECKS: &str = r#"
status = read("/proc/self/status", String)
@assert ccall(:geteuid, Cuint, ()) != 0 && occursin(r"CapBnd:\s*0+\n", status) && occursin(r"NoNewPrivs:\s*1", status)
@assert !("eth0" in readdir("/sys/class/net"))
let Sockets = Base.require(Base.PkgId(Base.UUID("6462fe0b-24de-5631-8697-dd941f90decc"), "Sockets"))
    port, server = Sockets.listenany(8000)
    @assert isopen(Sockets.connect("localhost", port)) && isopen(Sockets.connect(gethostname(), port))
end
@assert all(ENV[name] == "true" for name in ("CI", "PKGEVAL", "JULIA_PKGEVAL")) && ENV["LANG"] == "C.UTF-8"
@assert ENV["GIVEN"] == "a b'c" && !any(haskey(ENV, name) for name in ("HOST_SECRET", "JULIA_PKG_SERVER", "DISPLAY"))
@assert isempty(ARGS) && isempty(PROGRAM_FILE) && pwd() == @__DIR__
@assert Base.JLOptions().check_bounds == 1 && Base.JLOptions().depwarn == 1 && Base.JLOptions().opt_level == 1
can_write(path) = try write(path, "x"); true catch; false end
@assert can_write(joinpath(homedir(), "x")) && can_write(tempname()) && can_write(pathof(Confined))
caches = [joinpath(folder, file) for (folder, _, files) in walkdir(DEPOT_PATH[2]) for file in files]
@assert !isempty(caches) && !any(can_write, [caches; pathof(Confined.Neighbour); joinpath(Sys.BINDIR, "x")])
"#;

#[test]
fn package_code_runs_confined_in_the_environment_that_it_expects() {
    let mut project = Project::new();
    project.env.push(("HOST_SECRET", "secret".to_owned()));
    let packages = [
        Package::new("Confined", "1.0.0").uses("Neighbour", "1").tests(CHECKS),
        Package::new("Neighbour", "1.0.0")
            .source("write(joinpath(@__DIR__, \"generated\"), \"x\")")
            .source(&format!(
                "const SCRATCH = mkpath(DEPOT_PATH[1] * \"/scratchspaces/{}/cache\")",
                Package::uuid("Neighbour")
            ))
            .tests("@assert isfile(\"../src/generated\") && isdir(Neighbour.SCRATCH)"),
        Package::new("Connected", "1.0.0").tests("@assert \"eth0\" in readdir(\"/sys/class/net\")"),
        Package::new("Windowed", "1.0.0").tests("@assert issocket(\"/tmp/.X11-unix/X\" * ENV[\"DISPLAY\"][2:end])"),
        Package::new("Chatty", "1.0.0")
            .tests("println(\"first\"); foreach(_ -> println(\"x\"^999), 1:5000); println(\"last\")"),
        Package::new("Untidy", "1.0.0")
            .tests("run(`sh -c 'mkdir -p a/b && mkfifo a/pipe && chmod 0 a/b a; sleep 600 &'`)"),
    ];
    packages.iter().for_each(|package| package.write(&project.path(&package.name)));
    let variant = conda("julia", JULIA) + "args = [\"-O1\"]\nenv = { GIVEN = \"a b'c\" }\n";
    let limits = "[limits.package]\nConnected.network = true\nWindowed.display = true\nChatty.log = \"4KiB\"\n";
    project.configure(format!("{variant}{limits}[packages]\npaths = {:?}", packages.map(|package| package.name)));
    let results = project.run(&["--fresh"], 0);
    results.assert_all_pass(&project);

    let log = project.log(results.row("Chatty", "julia"));
    has(&log, &["first\n", "pkgeval left out", "last\n"]);
    assert!(log.len() < 5000);
    assert!(
        project.read("Confined/src/Confined.jl").starts_with("module")
            && !project.path("Neighbour/src/generated").exists()
    );
    has(&project.call(&["doctor"]).exits(0).stdout, &["shares files with the store"]);
}
