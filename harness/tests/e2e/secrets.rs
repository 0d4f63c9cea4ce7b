//! A made-up token in each place where a user can put one gets into nothing that pkgeval writes or prints.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::github::{GitHub, State, TOKEN};
use crate::support::{
    Crate, JULIA, Package, Project, RUST, Server, Tokens, UNTIMED, commit_all, conda, has, interpreted, nonce,
    publish_registry, tool, write,
};

const LEAKY_TESTS: &str = r#"
@test Leaky.GENERATED isa String && isfile("../.env")
println(read("../.env", String), read("../LocalPreferences.toml", String), ENV, Base.julia_cmd())
println(unsafe_string(Base.JLOptions().trace_compile == C_NULL ? pointer("") : Base.JLOptions().trace_compile))
token = ENV["API_TOKEN"]
print("split: ", token[1:end-2]); flush(stdout); sleep(0.3); println(token[end-1:end])
@testset "with $token" begin
    BROKEN && error("refused $token at $(ENV["DATABASE"])")
end
"#;

#[test]
fn no_token_gets_out_of_a_julia_run_or_the_commands_after_it() {
    let (project, tokens) = (Project::new(), Tokens::new());
    let token = |place| tokens.at(place);
    let call = |arguments: &[&str]| tokens.call(&project, arguments);
    let server = Server::start(project.path("served"));
    let registry = publish_registry(&server, &[Package::new("Registered", "1.0.0")]);
    tool(&registry, "git", &["archive", "--output", server.root.join("reg.tar.gz").to_str().unwrap(), "HEAD"]);

    // Its compiled files hold a variable and an ignored file, and it hands on its changed folder.
    let leaky = Package::with_tests("Leaky", LEAKY_TESTS)
        .source("const BAKED = ENV[\"API_TOKEN\"]; include(\"generated.jl\"); touch(joinpath(@__DIR__, \"made\"))")
        .file(".gitignore", ".env\nLocalPreferences.toml\ngenerated.jl\n")
        .file(".env", &format!("PAYMENTS={}\n", token("DotEnv")))
        .file("LocalPreferences.toml", &format!("[Leaky]\napi_key = \"{}\"\n", token("Preference")))
        .file("src/generated.jl", &format!("const GENERATED = \"{}\"\n", token("Generated")));
    let baking = Package::new("Baking", "1.0.0").source("const BAKED = ENV[\"API_TOKEN\"]");
    let plain = Package::new("Plain", "1.0.0").tests("println(ENV[\"API_TOKEN\"])");
    let packages = project.add_packages(&[leaky, baking, plain]);
    commit_all(&project.path("Leaky"));
    let remote = format!("https://bot:{}@a.invalid/Leaky", token("Remote"));
    tool(&project.path("Leaky"), "git", &["remote", "add", "origin", &remote]);
    std::fs::set_permissions(project.path("Leaky/.env"), PermissionsExt::from_mode(0o600)).unwrap();
    write(project.path("probe.jl"), "include(\"beside.jl\")\nprobe() = (println(token()); token() * flag())\n");
    write(project.path("beside.jl"), "token() = ENV[\"API_TOKEN\"]\nflag() = get(ENV, \"BROKEN\", \"\")\n");

    let env = |place, more: &str| {
        let database = format!("postgres://bot:{}@a.invalid/db", token("Database"));
        format!("env = {{ API_TOKEN = \"{}\", DATABASE = \"{database}\"{more} }}\n", token(place))
    };
    let address = server.url.replace("://", &format!("://bot:{}@", token("RegistryLogin")));
    project.configure(
        [
            conda("good", JULIA) + &env("Good", ""),
            format!("args = [\"--compile=min\", \"-O0\", \"--trace-compile=/tmp/api_token={}\"]\n", token("Argument")),
            interpreted("-broken") + &env("Broken", ", BROKEN = \"1\""),
            format!("{packages}registry = \"{address}/reg.tar.gz?t={}\"\n", token("RegistryQuery")),
            "select = [\"Registered\"]\n[[probe]]\nname = \"p\"\nfile = \"probe.jl\"\n".to_owned(),
            format!("{UNTIMED}[run]\nconfirm = 2\n"),
        ]
        .concat(),
    );

    call(&["run", "--out", "out", "--events", "events.jsonl"]).exits(1);
    has(&project.read("events.jsonl"), &["refused ***"]);
    let results = project.results();
    assert_eq!([results.state("Leaky", "good"), results.state("Leaky", "-broken")], ["pass", "fail test-errors"]);
    has(results.row("Leaky", "-broken")["signature"].as_str().unwrap(), &["refused ***"]);
    has(&project.log(results.row("Leaky", "good")), &["split: ***\n", "PAYMENTS=***"]);
    assert_eq!(results.row("p", "-broken")["value"], "\"***1\"");

    // The printed command finds the ignored files, and a step finds its secret, though the store has neither.
    let report = project.read("out/report.md");
    let printed = report.lines().find(|line| line.starts_with("pkgeval shell out Leaky")).unwrap();
    let words = shlex::split(printed).unwrap();
    let repeated = call(&Vec::from_iter(words[1..].iter().map(String::as_str))).exits(1);
    has(&(repeated.stdout + &repeated.stderr), &["refused ***"]);
    let checked = "echo $API_TOKEN; case $API_TOKEN in t0k*Broken) exit 7 ;; esac";
    assert_eq!(call(&["shell", "out", "Plain", "--", "sh", "-c", checked]).exits(7).stdout, "***\n");

    for format in ["terminal", "markdown", "json", "comment", "junit", "html", "badges"] {
        call(&["report", "out", "--format", format, "--out", format]).exits(1);
    }
    call(&["compare", "out", "out", "--baseline", "good"]).exits(1);
    call(&["explain", "out/logs"]).exits(0);
    call(&["plan", "--json", "--save", "plan"]).exits(0);
    call(&["build", "--plan", "plan"]).exits(0);
    call(&["run", "--plan", "plan", "--shard", "1/1", "--out", "shard"]).exits(1);
    call(&["merge", "shard", "--out", "merged"]).exits(1);
    write(project.path("probe.jl"), "include(\"beside.jl\")\nprobe = flag\n");
    write(project.path("beside.jl"), "flag() = haskey(ENV, \"BROKEN\") && error(ENV[\"API_TOKEN\"])\n");
    has(&call(&["reduce", "--probe", "p", "--out", "reduced"]).exits(0).stdout, &["error(ENV[", "LoadError: ***"]);
    tokens.assert_none_got_out(&project, &["pkgeval.toml", "Leaky"]);
}

#[test]
fn no_token_gets_out_of_a_run_of_crates() {
    let ((project, _server), tokens) = (Project::with_crates(&[]), Tokens::new());
    let code = r#"pub const BAKED: &str = env!("API_TOKEN");
        #[test] fn leaks() { panic!("{} and {}", BAKED, include_str!("../.env")) }"#;
    let leaky = Crate::new("leaky", "1.0.0", "").library(code).with(".gitignore", ".env");
    leaky.with(".env", &format!("PAYMENTS={}", tokens.at("DotEnv"))).write(&project.path("leaky"));
    commit_all(&project.path("leaky"));
    let env = format!("env.API_TOKEN = \"{}\"\n", tokens.at("Variable"));
    project.configure(format!("ecosystem = \"cargo\"\n{}{env}[packages]\npaths = [\"leaky\"]", conda("rust", RUST)));
    tokens.call(&project, &["run", "--out", "out"]).exits(0);
    has(&project.log(project.results().row("leaky", "rust")), &["*** and PAYMENTS=***"]);
    let repeated = tokens.call(&project, &["shell", "out", "leaky", "--", "pkgeval-step"]).exits(101);
    has(&repeated.stdout, &["*** and PAYMENTS=***"]);
    tokens.assert_none_got_out(&project, &["pkgeval.toml", "leaky"]);
}

/// A channel whose `julia` holds no compiler.
fn publish_channel(folder: &std::path::Path) {
    let record = json!({"name": "julia", "version": "1.0.0", "build": nonce(), "build_number": 0, "subdir": "noarch"});
    let name = format!("julia-1.0.0-{}.tar.bz2", record["build"].as_str().unwrap());
    write(folder.join("noarch/info/index.json"), record.to_string());
    write(folder.join("noarch/info/paths.json"), json!({"paths": [], "paths_version": 1}).to_string());
    write(folder.join("noarch/repodata.json"), json!({"packages": {&name: record}}).to_string());
    tool(&folder.join("noarch"), "tar", &["-cjf", &name, "info"]);
}

#[test]
fn no_token_gets_out_of_an_address_a_build_a_request_or_a_mistake() {
    let ((mut project, _), tokens) = (Project::with_checkout(), Tokens::new());
    let token = |place: &str| tokens.at(place);
    let dead = |place: &str| {
        format!("http://{}@127.0.0.1:9/r?private_token={}", token(place), token(&format!("{place}Query")))
    };
    let server = Server::start(project.path("served"));
    publish_channel(&server.root.join("t").join(token("CondaPath")));
    write(project.path("bin/sbatch"), "#!/bin/sh\n[ \"$1\" = --version ] || { echo \"bad: $*\" >&2; exit 1; }\n");
    std::fs::set_permissions(project.path("bin/sbatch"), PermissionsExt::from_mode(0o755)).unwrap();
    Package::new("Calm", "1.0.0").write(&project.path("Calm"));
    Package::new("Needy", "1.0.0").uses("Absent", "1").write(&project.path("Needy"));
    let checkout = project.path("julia");
    tool(&checkout, "git", &["remote", "add", "origin", &dead("Origin")]);
    tool(&checkout, "git", &["checkout", "--quiet", "--detach"]);
    project.edit("julia/julia.c", "/TripsLlvm/", "/Calm/");
    let head = commit_all(&checkout);
    tool(&checkout, "git", &["update-ref", "refs/pull/7/head", &head]);
    let github = GitHub::start(State { head, ..State::default() });
    project.env.extend([
        ("JULIA_PKG_SERVER", format!("http://bot:{}@127.0.0.1:9", token("PkgServer"))),
        ("GITHUB_API_URL", github.url.clone()),
        ("GITHUB_TOKEN", TOKEN.to_owned()),
        ("GITHUB_STEP_SUMMARY", project.path("summary.md").display().to_string()),
        ("PATH", format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap())),
    ]);
    let call = |arguments: &[&str]| tokens.call(&project, arguments);
    let variant = |lines: &str| format!("[[variant]]\nname = \"v\"\n{lines}\n");

    let channel =
        format!("{}/t/{}", server.url.replace("://", &format!("://bot:{}@", token("Conda"))), token("CondaPath"));
    for (lines, code, said) in [
        (format!("git = \"{}\"", dead("Git")), 3, "git fetch failed"),
        (format!("tarball = \"{}\"\nsha256 = \"{}\"", dead("Tarball"), "0".repeat(64)), 3, "cannot download"),
        (format!("release = \"1.10.4\"\nmirror = \"{}\"", dead("Mirror")), 3, "cannot download"),
        (format!("conda = \"1.0.0\"\nmirror = \"http://bot:{}@127.0.0.1:9\"", token("DeadConda")), 3, "index"),
        (format!("conda = \"1.0.0\"\nmirror = \"{channel}\""), 2, "has no compiler"),
        (format!("git = \"julia\"\nbuildcommands = \"echo {}; false\"", dead("Commands")), 3, "failed with exit code"),
        (format!("git = \"{}\"\nrevv = 1\nenv.A_TOKEN = \"{}\"", dead("Above"), token("Below")), 2, "unknown key"),
        (format!("git = \"julia\"\nenv.A_TOKEN = \"{}", token("Unclosed")), 2, "pkgeval.toml:4"),
        (format!("git = \"julia\"\nenv = \"A_TOKEN={}\"", token("Mistyped")), 2, "invalid type"),
    ] {
        project.configure(variant(&lines));
        call(&["build"]).exits(code).says(&[said]);
    }

    let built = variant(&format!("git = \"julia\"\nbuildflags = [\"CACHE_TOKEN={}\"]", token("Flag")));
    for registry in [String::new(), format!("registry = \"{}\"", dead("Registry"))] {
        project.configure(format!("{built}[packages]\npaths = [\"Needy\"]\n{registry}"));
        call(&["run", "--out", "out"]).exits(3);
        has(&project.read("out/results.json"), &["the registry is needed"]);
        has(&project.read("out/logs/v/compiler.build.log"), &["CACHE_TOKEN=***"]);
    }
    call(&["slurm", "--shards", "1", "--out", "cluster"]).exits(3).says(&["git fetch failed"]);
    project.configure(format!("{built}[packages]\npaths = [\"Calm\"]\n[run]\nconfirm = 1\ndebugger = false"));
    let exported = format!("--export=A_TOKEN={}", token("Slurm"));
    call(&["slurm", "--shards", "1", "--out", "cluster", "--", &exported]).exits(3).says(&["A_TOKEN=***"]);

    call(&["pr", &dead("Pull")]).exits(3).says(&["git fetch failed"]);
    call(&["plan", &dead("Stray")]).exits(2).says(&["unexpected argument"]);
    call(&["run", &dead("Side"), "--package", "A"]).exits(2).says(&["not the address of a pull request"]);
    let request = format!("@pkgeval runtests(configuration = (env = [\"A_TOKEN={}\"],))", token("Request"));
    call(&["trigger", "parse", &request]).exits(0).json();
    for (clone_url, code) in [(dead("Clone"), 3), (format!("file://{}", checkout.display()), 0)] {
        let event = json!({
            "action": "created",
            "repository": {"full_name": "lang/julia", "clone_url": clone_url},
            "sender": {"login": "writer"},
            "issue": {"number": 7, "pull_request": {}},
            "comment": {"id": 99, "body": request},
        });
        write(project.path("event.json"), event.to_string());
        call(&["pr", "--event", "event.json", "--out", "pulled"]).exits(code);
    }
    call(&["post", "pulled"]).exits(0);
    tokens.add_printed(&github.state.lock().unwrap().texts.join("\n"));

    let both = "[[variant]]\nname = \"old\"\ngit = \"julia\"\nrev = \"main\"\n".to_owned() + &built;
    project.configure(both + "assertions = [\"llvm\"]\n[packages]\npaths = [\"Calm\"]\n[run]\nconfirm = 1");
    call(&["bisect", "--package", "Calm", "--repository", &dead("Bisect")]).exits(3).says(&["git fetch failed"]);
    for command in ["doctor", "gc"] {
        call(&[command]).exits(0);
    }
    tokens.assert_none_got_out(&project, &["pkgeval.toml", "event.json", "julia/.git/config", "served"]);
}
