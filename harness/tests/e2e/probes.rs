//! Probes, benchmark suites and the packages' own measures.

use serde_json::{Value, json};

use crate::support::{
    Package, Project, UNTIMED, compiled_good_and_broken, conda, fixture, good_and_broken, has, write,
};

/// Writes the programs, and gives their tables.
fn probes(project: &Project, programs: &[(&str, &str)]) -> String {
    programs.iter().for_each(|(name, program)| write(project.path(&format!("{name}.jl")), program));
    programs.iter().map(|(name, _)| format!("[[probe]]\nname = \"{name}\"\nfile = \"{name}.jl\"\n")).collect()
}

/// Each of a run's changes as `subject kind verdict`, in order.
fn changes(list: &[Value]) -> Vec<String> {
    let words = |change: &Value| ["subject", "kind", "verdict"].map(|field| change[field].as_str().unwrap()).join(" ");
    let mut changes: Vec<_> = list.iter().map(words).collect();
    changes.sort();
    changes
}

#[test]
fn the_quickstart_finds_the_real_allocation_regression() {
    let project = Project::new();
    project.call(&["init"]).exits(0);
    project.configure(project.read("pkgeval.toml") + UNTIMED);
    let results = project.run(&["--fresh", "--package", "CRC32c", "--probe", "small-vector"], 1);
    results.assert_all_pass(&project);
    let allocated = |variant| ["bytes", "allocations"].map(|field| results.row("small-vector", variant)[field].clone());
    assert_eq!((allocated("julia-1.6"), allocated("julia-1.7")), ([0, 0].map(Value::from), [80, 1].map(Value::from)));
    assert_eq!(["kind", "verdict"].map(|field| &results.change("small-vector")[field]), ["allocation", "regressed"]);
    has(&project.call(&["report", "out"]).exits(1).stdout, &["1 allocation regression."]);
    let report = project.read("out/report.md");
    has(
        &report,
        &[
            "**New:** an allocation (`jl_gc_pool_alloc`) in `probe` at `allocation.jl:27`",
            "+  %_ = call ptr @jl_gc_pool_alloc(",
            "\npkgeval reduce --config ",
        ],
    );
    has(
        &project.read(&format!("out/{}", results.change("small-vector")["ir_diff"]["file"].as_str().unwrap())),
        &["+++ julia-1.7"],
    );
}

#[test]
fn a_static_probe_fails_with_the_real_cause_in_its_callee() {
    let project = Project::new();
    let table = |name: &str| {
        format!("[[probe]]\nname = \"{name}\"\nfile = {:?}\nstatic = true\n", fixture(&format!("probes/{name}.jl")))
    };
    let unboxed =
        probes(&project, &[("unboxed", "setup() = (1e9, 2.5)\nprobe(x, y) = (x * y, x + y)")]) + "static = true\n";
    let variants = conda("old", "1.6.2") + &conda("new", "1.12.5");
    let results = project
        .configure(variants + &table("hidden-runtime-call") + &table("mutable-global") + &unboxed + UNTIMED)
        .run(&["--fresh"], 0);
    for variant in ["old", "new"] {
        let [hidden, global, unboxed] =
            ["hidden-runtime-call", "mutable-global", "unboxed"].map(|name| results.row(name, variant));
        assert_eq!([&hidden["reason"], &global["reason"], &unboxed["status"]], ["invalid-ir", "invalid-ir", "pass"]);
        assert_eq!([&hidden["bytes"], &unboxed["bytes"]], [16, 0]);
        assert_eq!((&unboxed["runtime_calls"], &unboxed["value"]), (&json!([]), &json!("(2.5e9, 1.0000000025e9)")));
        has(
            hidden["detail"].as_str().unwrap(),
            &["an allocation (jl_gc_", "in fresh_counter at hidden-runtime-call.jl:9"],
        );
        assert_eq!(global["detail"], "a mutable global (gain) in amplify at mutable-global.jl:6");
    }
    has(&project.read("out/report.md"), &["2 probes tell us nothing", "in `amplify` at `mutable-global.jl:6`"]);
}

#[test]
fn another_value_or_output_is_a_regression_unless_it_varies_anyway() {
    let project = Project::new();
    let programs = [
        ("value", "const BROKEN = haskey(ENV, \"BROKEN\")\nprobe() = BROKEN ? \"`a` | <b>\" : \"fine\""),
        ("printed", "const TEXT = get(ENV, \"BROKEN\", \"0\")\nprobe() = ccall(:puts, Cint, (Ptr{UInt8},), TEXT)"),
        ("unstable", "probe() = time_ns()"),
        ("nameless", "other() = 1"),
    ];
    let results = project
        .configure(good_and_broken() + &probes(&project, &programs) + UNTIMED + "[run]\nconfirm = 2")
        .run(&["--fresh"], 1);
    assert_eq!(
        changes(results.list("changes")),
        ["printed output regressed", "unstable output flaky", "value output regressed"]
    );
    assert_eq!(results.row("printed", "broken")["output"], "1\n");
    has(results.row("nameless", "good")["signature"].as_str().unwrap(), &["must define `probe`"]);
    has(
        &project.read("out/report.md"),
        &["**2 output regressions.**", "unstable: it varies", "[`` \"`a` \\| <b>\" ``]"],
    );
}

/// The slowdown is a hundredfold and spent asleep, so that no load on the machine can hide it.
#[test]
fn a_suite_is_selected_by_tags_and_compared_benchmark_by_benchmark() {
    let project = Project::new();
    let suite = r#"using BenchmarkTools, Timed
        const BROKEN = haskey(ENV, "BROKEN")
        const SUITE = BenchmarkGroup(
            "sleeps" => Benchmark(() -> Libc.systemsleep(BROKEN ? 0.1 : 0.001), ["wanted"]),
            "allocates" => Benchmark(() -> BROKEN ? Ref(1) : nothing, ["wanted", "\$odd"]),
            "throws" => Benchmark(() -> BROKEN && error("broken"), ["wanted"]),
            (BROKEN ? "new" : "old") => Benchmark(() -> 1, ["wanted"]),
            "unwanted" => Benchmark(() -> exit(1), ["wanted", "slow"]))"#;
    Package::new("Timed", "1.0.0").file("benchmark/benchmarks.jl", suite).write(&project.path("Timed"));
    let table = "[[benchmark]]\nname = \"suite\"\npath = \"Timed\"\ntags = '(\"wanted\" || \"$odd\") && !\"slow\"'\n";
    let tools = format!("[packages]\npaths = [{:?}]\nexclude = [\"*\"]\n", fixture("BenchmarkTools"));
    let settings = "[performance]\nprocesses = 5\nthreshold = \"2000%\"\n[run]\nconfirm = 2";
    let results = project.configure(compiled_good_and_broken() + table + &tools + settings).run(&["--fresh"], 1);
    let expected = [
        "allocates allocation regressed",
        "new status changed",
        "old status changed",
        "sleeps time regressed",
        "throws status regressed",
    ];
    assert_eq!(changes(results.list("changes")), expected.map(|change| format!("suite/{change}")));
    let sleeps = results.row("suite/sleeps", "broken");
    let samples = sleeps["timing"]["samples"].as_array().unwrap();
    assert_eq!(samples.len(), 5);
    assert_eq!(sleeps["seconds"].as_f64(), samples.iter().filter_map(|pair| pair[1].as_f64()).reduce(f64::min));
    has(&project.read("out/report.md"), &["exists on one side only", "in 5 pairs of processes", "--probe suite\n"]);
    assert_eq!(project.run(&["--regressions-of", "out"], 1).0["steps"]["ran"], 0);
}

#[test]
fn a_package_that_allocates_far_more_is_remeasured_and_fails_the_run_only_if_asked_to() {
    let project = Project::new();
    let tests = "println(length(zeros(UInt8, haskey(ENV, \"BROKEN\") ? 300_000_000 : 1000)))";
    Package::new("Hungry", "1.0.0").tests(tests).write(&project.path("Hungry"));
    Package::new("Modest", "1.0.0").write(&project.path("Modest"));
    let config = compiled_good_and_broken() + "[packages]\npaths = [\"Hungry\", \"Modest\"]\n";
    let results = project.configure(&config).run(&["--fresh"], 0);
    let change = results.list("changes").iter().find(|change| change["kind"] == "allocation").unwrap();
    assert_eq!(
        [&change["subject"], &change["verdict"], &change["outliers"][0]["measure"]],
        ["Hungry", "changed", "test_bytes"]
    );
    assert_eq!(change["outliers"][0]["samples"].as_array().unwrap().len(), 3);
    assert_eq!(results.row("Modest", "good")["measures"].as_object().unwrap().len(), 8);
    has(&project.read("out/report.md"), &["| CPU time to precompile |", "![The packages' ratios](logs/ratios.svg)"]);
    has(&project.read("out/logs/ratios.svg"), &["broken against good", "<circle"]);

    let stored = project.configure(config + "[performance]\npackages_regress = true").run(&[], 1);
    assert_eq!((&stored.0["steps"]["ran"], &stored.0["trends"]), (&json!(0), &results.0["trends"]));
    assert_eq!(stored.0["variants"], results.0["variants"]);
}
