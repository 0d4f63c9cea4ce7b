//! What is measured of the compiler's work on a crate.

use crate::crates::rust;
use crate::support::{Crate, Project, RUST, conda, fixture, has, nonce, tool};

/// Half a second of CPU time, whatever else the machine does.
const BURN: &str = r#"fn burn() {
    let ticks = || std::fs::read_to_string("/proc/self/stat").unwrap().split(' ').skip(13).take(2).map(|n| n.parse::<u32>().unwrap()).sum::<u32>();
    let start = ticks();
    while ticks() < start + 50 {}
}"#;

/// The kernel's task clock stands in for the processor's counter, so the count must come to the compiler's CPU time.
#[test]
fn only_the_compiler_is_timed_and_counted() {
    let derive = format!(
        "{BURN} #[proc_macro] pub fn slow(t: proc_macro::TokenStream) -> proc_macro::TokenStream {{ burn(); t }}"
    );
    let (mut project, _server) = Project::with_crates(&[
        Crate::new("derive", "1.0.0", "[lib]\nproc-macro = true").library(&derive),
        Crate::new("expanding", "1.0.0", "[dependencies]\nderive = \"1\"")
            .library("derive::slow!(); #[test] fn t() {}"),
        Crate::new("plain", "1.0.0", "").library(&format!("{BURN} #[test] fn t() {{ burn() }}")),
    ]);
    let source = fixture("task_clock.c");
    tool(&project.path(""), "cc", &["-shared", "-fPIC", "-o", "task_clock.so", source.to_str().unwrap(), "-ldl"]);
    // The list of libraries to preload cannot hold the space that a project's path has.
    project.env.push(("LD_LIBRARY_PATH", project.path("").display().to_string()));
    project.env.push(("LD_PRELOAD", "task_clock.so".to_owned()));
    has(&project.call(&["doctor"]).stdout, &["ok       rustc's instructions are counted"]);

    let variant = format!("{}env.NONCE = \"{}\"\n", conda("rust", RUST), nonce());
    for (goal, expansions) in [("check", 1.0), ("test", 2.0)] {
        let packages = format!("select = [\"expanding\", \"plain\"]\ngoal = \"{goal}\"");
        let results = project.configure(rust(&variant, &packages)).run(&[], 0);
        let [expanding, plain] = ["expanding", "plain"].map(|name| &results.row(name, "rust")["measures"]);
        assert!(expanding["compile_seconds"].as_f64().unwrap() > 0.48 * expansions, "{expanding}");
        assert_eq!(plain["test_seconds"].as_f64().is_some_and(|seconds| seconds > 0.45), goal == "test", "{plain}");
        for measures in [expanding, plain] {
            let [timed, counted] =
                ["compile_seconds", "compile_instructions"].map(|name| measures[name].as_f64().unwrap());
            assert!((counted / 1e9 - timed).abs() < 0.03 + 0.3 * timed, "{goal}: {measures}");
        }
    }
}
