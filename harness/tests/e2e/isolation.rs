//! What package code finds in its container, and what it cannot reach.

use std::os::unix::fs::MetadataExt;

use crate::support::{JULIA, Package, Project, conda, containers, has, interpreted, nonce, write};

const CHECKS: &str = r#"
status = read("/proc/self/status", String)
@assert ccall(:geteuid, Cuint, ()) != 0 && occursin(r"CapBnd:\s*0+\n", status) && occursin(r"NoNewPrivs:\s*1", status)
@assert !("eth0" in readdir("/sys/class/net")) && occursin(r"CapEff:\s*0+\n", read("/proc/1/status", String))
open(io -> println(io, "by name"), "/dev/stdout", "w")
let Sockets = Base.require(Base.PkgId(Base.UUID("6462fe0b-24de-5631-8697-dd941f90decc"), "Sockets"))
    # Its link's other end is its own too.
    link(name, file) = readchomp("/sys/class/net/$name/$file")
    @assert string(Sockets.getipaddr()) == "10.0.2.15" && link("own0", "iflink") == link("own1", "ifindex")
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
    ];
    packages.iter().for_each(|package| package.write(&project.path(&package.name)));
    let variant = conda("julia", JULIA) + "args = [\"-O1\"]\nenv = { GIVEN = \"a b'c\" }\n";
    let limits = "[limits.package]\nConnected.network = true\nWindowed.display = true\n";
    project.configure(format!("{variant}{limits}[packages]\npaths = {:?}", packages.map(|package| package.name)));
    let results = project.run(&["--fresh"], 0);
    results.assert_all_pass(&project);

    assert!(
        project.read("Confined/src/Confined.jl").starts_with("module")
            && !project.path("Neighbour/src/generated").exists()
    );
    has(&project.call(&["doctor"]).exits(0).stdout, &["shares files with the store"]);
}

#[test]
fn unruly_packages_are_contained_and_named_and_an_ordinary_user_can_delete_what_they_leave() {
    let project = Project::for_ordinary_user();
    let (secret, mark) = (nonce(), nonce());
    write(project.path("private/secret"), format!("passed=true\n{secret}"));
    let private = project.path("private").display().to_string();
    let package = |name: &str| Package::new(&format!("{name}{mark}"), "1.0.0");
    let shell = |script: &str| format!("run(`sh -c $(raw\"\"\"{script} \"\"\") sh {private:?} $(@__DIR__)`)");
    let litter = r#"cd "$2"; mkdir -p a/b; mkfifo a/pipe; ln -s "$1" a/link; touch a/b/c; chmod 0 a/b/c a/b a"#;
    let neighbour = format!("Neighbour{mark}");
    let cases = [
        (package("Neighbour"), "pass"),
        (package("Forks").tests(&shell("f() { while :; do f & done; }; f")), "killed process-limit"),
        (package("Deaf").tests(&shell("trap '' TERM INT HUP USR1; sleep 999")), "killed idle"),
        (package("Daemon").tests(&shell("setsid sleep 999 &")), "pass"),
        (package("Chatty").tests(&shell("echo first; head -c 2G /dev/zero | tr '\\0' x; echo last")), "pass"),
        (package("Vandal").uses(&neighbour, "1").tests(&format!("rm(pathof({neighbour}))")), "fail test-errors"),
        (package("Untidy").source(&shell(litter)).tests(&shell(&litter.replace("$2", "/tmp"))), "pass"),
        (package("Heir").uses(&format!("Untidy{mark}"), "1"), "pass"),
        (package("Sparse").source(&shell(r#"truncate -s 1T "$2/huge""#)), "killed disk-limit"),
        (
            package("Links").tests(&shell(
                r#"cd /pkgeval; ln -s "$1" depot/compiled; mv out old; mkdir out; ln -s "$1/secret" out/report; exit 1"#,
            )),
            "fail test-errors",
        ),
        (package("Pipes").tests(&shell("cd /pkgeval; mkfifo depot/compiled out/report; exit 1")), "fail test-errors"),
    ];
    cases.iter().for_each(|(package, _)| package.write(&project.path(&package.name)));
    let names = Vec::from_iter(cases.iter().map(|(package, _)| &package.name));
    let limits = format!("[limits]\nlog = \"4KiB\"\nprocesses = 64\npackage.Deaf{mark}.idle = \"4s\"\n");
    let results =
        project.configure(format!("{}{limits}[packages]\npaths = {names:?}", interpreted("julia"))).run(&[], 0);
    for (package, state) in &cases {
        let log = project.log(results.row(&package.name, "julia"));
        assert_eq!(results.state(&package.name, "julia"), *state, "{log}");
        assert!(log.len() < 5000 && !log.contains(&secret), "{log}");
    }
    has(&project.log(results.row(&format!("Chatty{mark}"), "julia")), &["first\n", "pkgeval left out", "last\n"]);
    assert_eq!((containers(&project, &mark), project.read("private/secret").ends_with(&secret)), (0, true));

    project.call(&["gc", "--max-size", "0B"]).exits(0);
    let left = Vec::from_iter(walkdir::WalkDir::new(&project.store).into_iter().map(Result::unwrap));
    let owner = project.path("").metadata().unwrap().uid();
    assert!(left.iter().all(|file| file.depth() < 3 && file.metadata().unwrap().uid() == owner), "{left:?}");
    assert_eq!(std::fs::read_dir(project.store.join("work")).unwrap().count(), 0);
}
