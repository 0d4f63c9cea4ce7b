use std::time::Duration;

use super::*;

fn load(text: &str) -> Result<Config, Fault> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pkgeval.toml");
    std::fs::write(&path, format!("[[variant]]\nname = \"a\"\nconda = \"1.10.4\"\n{text}")).unwrap();
    Config::load(&path)
}

#[test]
fn every_shipped_configuration_loads() {
    let files = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("configs")).unwrap();
    let files: Vec<_> = files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect();
    assert!(files.len() >= 2);
    for file in files {
        assert_eq!(Config::load(&file).unwrap().variants.len(), 2, "{}", file.display());
    }
}

#[test]
fn a_package_inherits_the_limits_that_it_does_not_set() {
    let config =
        load("[limits]\ntime = \"1h 30m\"\nmemory = \"2 GiB\"\n[limits.package.Big]\nmemory = \"16GB\"").unwrap();
    let (common, big) = (config.limits_for("Small"), config.limits_for("Big"));
    assert_eq!((common.time, common.memory), (Duration::from_mins(90), 2 << 30));
    assert_eq!(big, Limits { memory: 16_000_000_000, ..common });
}

#[test]
fn a_package_keeps_its_limits_when_a_suite_of_its_name_is_left_out() {
    let mut config = load("[limits.package.Big]\ncpus = 7\n[[benchmark]]\nname = \"Big\"\npackage = \"Big\"").unwrap();
    config.narrow(vec!["Big".to_owned()], &[]).unwrap();
    assert_eq!((config.probes.len(), config.limits_for("Big").cpus), (0, 7));
}

#[test]
fn limits_that_cannot_be_meant_are_refused() {
    for limit in
        ["time = \"0s\"", "time = \"45M\"", "time = 45", "memory = \"8\"", "memory = \"1MiB\"", "processes = 0"]
    {
        assert!(matches!(load(&format!("[limits]\n{limit}")), Err(Fault::Mistake(_))), "{limit}");
    }
}

#[test]
fn a_suite_or_a_threshold_that_cannot_be_meant_is_refused() {
    let suite = "[[benchmark]]\nname = \"b\"\n";
    let tagged = |tags: &str| format!("{suite}package = \"P\"\ntags = '{tags}'");
    assert!(load(&tagged(r#" !("a" || ALL) && "b c""#)).is_ok());
    assert_eq!(load("[performance]\nthreshold = \"2.5 %\"").unwrap().performance.threshold.0, 0.025);
    let performance =
        ["threshold = 5", "threshold = \"-1%\"", "processes = 2"].map(|line| format!("[performance]\n{line}"));
    let tags = ["array", r#""a" &&"#, r#""a"; exit()"#, &"(".repeat(100_000)].map(tagged);
    for text in performance.into_iter().chain(tags).chain([suite.to_owned()]) {
        assert!(matches!(load(&text), Err(Fault::Mistake(_))), "{text:.80}");
    }
}

#[test]
fn a_source_is_described_without_its_credentials() {
    let config =
        load("[[variant]]\nname = \"b\"\ngit = \"https://bot:secret@example.invalid/julia\"\nrev = \"main\"").unwrap();
    assert_eq!(config.variants[1].source.value.to_string(), "git https://example.invalid/julia at main");
}
