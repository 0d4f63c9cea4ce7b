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
        let config = Config::load(&file).unwrap();
        assert!(config.variants.len() == 2 && crate::ecosystem::of(&config).is_ok(), "{}", file.display());
    }
}

#[test]
fn a_variant_that_is_a_pull_request_stays_known_as_one_when_a_plan_fixes_its_commit() {
    let mut config = load("[[variant]]\nname = \"b\"\ngit = \"https://hub.test/a\"\nrev = \"pull/1/head\"").unwrap();
    config.variants[1].source.value.pin("1b93d53fc4");
    assert!(config.has_pull_request && !load("").unwrap().has_pull_request);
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

#[test]
fn no_shipped_configuration_gives_package_code_a_network() {
    for name in ["assertions", "crates", "quickstart"] {
        let config = Config::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("configs/{name}.toml"))).unwrap();
        assert!(!config.limits.network && config.package_limits.values().all(|own| !own.value.network), "{name}");
    }
}

#[test]
fn a_registrys_url_is_a_tarballs_by_its_path_alone() {
    let source =
        |url: &str| load(&format!("[packages]\nregistry = \"{url}\"")).unwrap().packages.registries.remove(0).value;
    for url in ["https://a.invalid/reg.tar.gz?t=x", "HTTPS://a.invalid/reg.TGZ", "http://a.invalid/reg.tar.gz#top"] {
        assert_eq!(source(url), RegistrySource::TarballUrl(url.to_owned()));
    }
    for url in ["https://a.invalid/reg.git#v1.tar.gz", "git@a.invalid:reg"] {
        assert_eq!(source(url), RegistrySource::Git(url.to_owned()));
    }
}

#[test]
fn a_character_that_only_looks_like_tomls_own_is_named() {
    for (line, name) in [
        ("top =\u{a0}5", "a no-break space (U+00A0)"),
        ("goal =\u{a0}\"test\"", "a no-break space (U+00A0)"),
        ("\u{a0}\u{a0}top = 5", "a no-break space (U+00A0)"),
        ("select = [\"a\u{a0}\",\u{200b}\"b\"]", "an invisible character (U+200B)"),
        ("goal = “test”", "a typographic quote (U+201C)"),
    ] {
        let message = load(&format!("[packages]\n{line}")).unwrap_err().describe();
        assert_eq!(message, format!("TOML does not allow {name} here"));
    }
    assert!(load("[limits]\ntiem = 5 # a\u{a0}b").unwrap_err().describe().starts_with("unknown key"));
}
