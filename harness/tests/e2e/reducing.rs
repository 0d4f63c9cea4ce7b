//! From a difference to a bug report: `reduce`, `bisect --passes` and `run --narrow`.

use crate::registries::{new, served};
use crate::support::{
    Crate, JULIA, Package, Project, RUST, UNTIMED, compiled_good_and_broken, conda, good_and_broken, has,
    publish_registry, write,
};

const ONCE: &str = "[run]\nconfirm = 1\ndebugger = false\n";

fn with_probe(variants: &str, program: &str) -> Project {
    let project = Project::new();
    write(project.path("p.jl"), program);
    project.configure(format!("{variants}[[probe]]\nname = \"p\"\nfile = \"p.jl\"\n{UNTIMED}{ONCE}"));
    project
}

#[test]
fn a_crashing_probe_is_reduced_to_a_bug_report() {
    let program = "unused(x) = x + 1\r\nfunction probe()\r\n    for _ in 1:3\r\n        haskey(ENV, \"BROKEN\") && @ccall abort()::Cvoid\r\n    end\r\n    unused(1)\r\nend\r\n";
    let project = with_probe(&good_and_broken(), program);
    let printed = project.call(&["reduce", "--probe", "p", "--out", "."]).exits(0).stdout;
    let reduced = project.read("reduced-p.jl");
    assert_eq!(reduced, "probe() = haskey(ENV, \"BROKEN\") && @ccall abort()::Cvoid\n");
    assert_eq!((project.read("p.jl").as_str(), &project.read("bug-report.md")), (program, &printed));
    has(
        &printed,
        &[&format!("```julia\n{reduced}```"), "| `broken` | `1.10.4` |", "crash (abort)", "returns ", "Aborted"],
    );
}

#[test]
fn a_failure_in_a_dependency_becomes_a_bug_report_whose_program_needs_no_package() {
    let project = Project::new();
    let inner =
        Package::new("Inner", "1.0.0").source("spare() = 1\ncheck() = haskey(ENV, \"BROKEN\") && error(\"it broke\")");
    let outer =
        Package::with_tests("Outer", "@testset \"all\" begin\n    @test Outer.fine()\n    include(\"more.jl\")\nend")
            .file("test/more.jl", "@test !Outer.work()\n")
            .uses("Inner", "1")
            .source("fine() = true\nwork() = Inner.check()");
    project.configure(good_and_broken() + &project.add_packages(&[inner, outer]) + ONCE);
    write(project.path("out/causes/Outer/notes.md"), "mine");

    let results = project.run(&["--narrow"], 1);
    let (narrowed, folder) = (&results.change("Outer")["narrowed"][0], "out/causes/Outer-2");
    assert_eq!(narrowed["issue"], "causes/Outer-2/issue.md");
    let program = project.read(&format!("{folder}/reduced-Outer.jl"));
    assert_eq!(program, "haskey(ENV, \"BROKEN\") && error(\"it broke\")\n");
    let parts = [
        &program,
        "julia reduced-Outer.jl\n",
        "On `good` it passes.",
        "ERROR: LoadError: it broke",
        "**Affected:** `Outer`.",
    ];
    has(&project.read(&format!("{folder}/issue.md")), &parts);
    has(&project.read("out/report.md"), &["(causes/Outer-2/issue.md), with a program of 1 line."]);

    project.call(&["reduce", "--package", "Outer", "--out", "again"]).exits(0);
    assert_eq!(project.read("again/reduced-Outer.jl"), program);
    project
        .call(&["reduce", "--package", "Outer", "--cause", "else"])
        .exits(2)
        .says(&["no new failure with `else`", "it broke"]);

    project.run(&[], 1);
    assert_eq!((project.path(folder).exists(), project.read("out/causes/Outer/notes.md").as_str()), (false, "mine"));
    has(
        &project.read("out/report.md"),
        &["pkgeval reduce --config pkgeval.toml --package Outer\n", "--package Outer --narrow"],
    );
}

#[test]
fn a_failure_that_takes_precompiling_is_reduced_to_one_package() {
    let project = Project::new();
    let code = "spare() = 1\nhaskey(ENV, \"BROKEN\") && Core.eval(Base, :(f() = 1))";
    project.configure(good_and_broken() + &project.add_packages(&[Package::new("Early", "1.0.0").source(code)]) + ONCE);
    let printed = project.call(&["reduce", "--package", "Early", "--out", "out"]).exits(0).stdout;
    let source = project.read("out/reduced-Early/Early/src/Early.jl");
    assert!(source.lines().count() == 3 && source.contains("eval(Base"), "{source}");
    assert_eq!(project.read("out/reduced-Early/reduced.jl"), "using Early\n");
    has(&project.read("out/reduced-Early/Manifest.toml"), &["path = \"Early\""]);
    has(&project.read("out/reduced-Early/Early/Project.toml"), &[&Package::uuid("Early")]);
    has(&printed, &["julia '--project=.' reduced.jl"]);
}

#[test]
fn a_jll_is_not_taken_in_but_pinned() {
    let (project, server) = served();
    let library = new("Native_jll", "1.0.0").source("check() = haskey(ENV, \"BROKEN\") && error(\"it broke\")");
    let wrapper = Package::with_tests("Wrapper", "Wrapper.work()").uses("Native_jll", "1");
    publish_registry(&server, &[library, wrapper.source("spare() = 1\nwork() = Native_jll.check()")]);
    project.configure(good_and_broken() + "[packages]\nselect = [\"Wrapper\"]\n" + ONCE);
    project.call(&["reduce", "--package", "Wrapper", "--out", "out"]).exits(0);
    let [program, dependencies, manifest] = ["reduced-Wrapper.jl", "Project.toml", "Manifest.toml"]
        .map(|file| project.read(&format!("out/reduced-Wrapper/{file}")));
    assert!(program.contains("Native_jll.check()") && !program.contains("spare"), "{program}");
    has(&dependencies, &[&Package::uuid("Native_jll")]);
    has(&manifest, &[&Package::uuid("Native_jll"), "git-tree-sha1", "version = \"1.0.0\""]);
    assert!(!manifest.contains(&Package::uuid("Wrapper")), "{manifest}");
}

#[test]
fn a_sum_that_depends_on_optimisation_is_traced_to_the_vectoriser() {
    let program = "function probe(xs)\n    sum = 0.0f0\n    @simd for x in xs\n        sum += x\n    end\n    sum\nend\nsetup() = (inv.(1.0f0:9999.0f0),)\n";
    let variants = conda("plain", JULIA) + "args = [\"-O0\"]\n" + &conda("optimised", JULIA);
    let project = with_probe(&variants, program);
    let found = project.call(&["bisect", "--probe", "p", "--passes", "--json"]).exits(0).json();
    assert_eq!(found["first_bad"][0]["pass"], "LoopVectorizePass", "{found}");
    has(found["first_bad"][0]["function"].as_str().unwrap(), &["julia_"]);
}

#[test]
fn a_crash_inside_llvm_gives_the_module_before_its_pass() {
    // No x86 or ARM processor that this runs on has the instruction.
    let program = "f() = ccall(\"llvm.nvvm.read.ptx.sreg.tid.x\", llvmcall, Int32, ())\nprobe() = haskey(ENV, \"BROKEN\") && Base.invokelatest(f)\n";
    let project = with_probe(&compiled_good_and_broken(), program);
    let printed = project.call(&["reduce", "--probe", "p", "--ir", "--out", "out"]).exits(0).stdout;
    has(&project.read("out/reduced-p/crash.ll"), &["target triple", "call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"]);
    has(&printed, &["Cannot select", "This command has not been tried", "llc -O2"]);
}

#[test]
fn another_value_gives_the_ir_of_both_sides_before_and_after_optimisation() {
    let project = with_probe(&compiled_good_and_broken(), "const N = length(ENV)\nprobe() = N\n");
    let printed = project.call(&["reduce", "--probe", "p", "--ir", "--out", "out"]).exits(0).stdout;
    let files = ["good-before", "good-after", "broken-before", "broken-after"]
        .map(|name| project.read(&format!("out/reduced-p/{name}-optimisation.ll")));
    assert!(files.iter().all(|text| text.contains("@julia_probe")), "{files:?}");
    assert!(files[0].len() > files[1].len() && files[2].len() > files[3].len(), "{files:?}");
    has(&printed, &["with none of LLVM's optional passes"]);
}

#[test]
fn allocations_of_one_type_in_one_function_are_one_cause() {
    let project = Project::new();
    let common = "const BROKEN = haskey(ENV, \"BROKEN\")\n@noinline boxed(x) = Ref(x)\n@noinline listed(x) = [x]\n";
    let mut config = compiled_good_and_broken();
    for (name, call) in [("one", "boxed(1)"), ("two", "boxed(2.0)"), ("other", "listed(1)")] {
        write(project.path(&format!("{name}.jl")), format!("{common}probe() = BROKEN ? {call} : nothing"));
        config += &format!("[[probe]]\nname = \"{name}\"\nfile = \"{name}.jl\"\n");
    }
    let results = project.configure(config + UNTIMED + ONCE).run(&[], 1);
    let site = |name: &str| {
        let changes = results.list("changes").iter();
        changes
            .filter(|change| change["subject"] == name)
            .find_map(|change| change["allocation_site"]["function"].as_str())
    };
    assert_eq!(["one", "two", "other"].map(site), ["RefValue", "RefValue", "Array"].map(Some));
    has(
        &project.read("out/report.md"),
        &["3 allocation regressions from 2 causes", "| 1 allocation and 16 bytes | 2: `one`, `two` |"],
    );
}

fn with_crate(subject: &Crate, goal: &str, arguments: &str) -> Project {
    let project = Project::new();
    subject.write(&project.path("subject"));
    let variants = conda("good", RUST) + &conda("bad", RUST) + &format!("args = [{arguments}]\n");
    project.configure(format!(
        "ecosystem = \"cargo\"\n{variants}[packages]\npaths = [\"subject\"]\ngoal = \"{goal}\"\n{ONCE}"
    ));
    project
}

#[test]
fn a_crates_new_error_becomes_one_file_for_rustc() {
    let subject = Crate::new("subject", "1.0.0", "[features]\ndefault = [\"on\"]\non = []")
        .library("//! Docs.\n#[cfg(feature = \"on\")]\npub mod inner;\npub struct Used(pub u8);\npub fn spare() -> u8 {\n    1\n}\n")
        .with("src/inner.rs", "use crate::Used;\npub fn fails(used: Used) {\n    #[cfg(broken)]\n    let _: () = used;\n}\n");
    let project = with_crate(&subject, "check", "\"--cfg=broken\"");
    let printed = project.call(&["reduce", "--package", "subject", "--out", "out"]).exits(0).stdout;
    let program = project.read("out/reduced-subject.rs");
    assert!(program.lines().count() <= 5 && !program.contains("mod ") && program.contains("let _: () ="), "{program}");
    has(&printed, &["E0308", "rustc '--edition=2018' '--crate-type=lib' '--emit=metadata' reduced-subject.rs"]);
}

#[test]
fn a_crates_test_that_fails_when_optimised_is_traced_to_its_pass() {
    let code = "#[inline(never)]\nfn a() -> u8 { 1 }\n#[inline(never)]\nfn b() -> u8 { 1 }\n\
        #[test]\nfn differ() { assert!(std::hint::black_box(a as usize) != std::hint::black_box(b as usize)) }";
    let subject = Crate::new("subject", "1.0.0", "[lib]\ndoctest = false").library(code);
    let project = with_crate(&subject, "test", "\"-Copt-level=2\"");
    has(
        &project.call(&["bisect", "--package", "subject", "--passes"]).exits(0).stdout,
        &["appears with MergeFunctionsPass on the whole module"],
    );
}
