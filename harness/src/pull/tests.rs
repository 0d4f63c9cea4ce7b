use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Dependents, Proposal, Request, compare, find_packages};
use crate::config::Config;
use crate::host::Host;
use crate::model::Location;

fn read(text: &str) -> Value {
    serde_json::to_value(Request::find(text).unwrap().unwrap()).unwrap()
}

#[test]
fn the_forms_that_people_use_are_understood() {
    let cases = [
        ("@nanosoldier `runtests()`", "/packages", json!([])),
        ("Risky, so: @pkgeval `runtests(ALL; priority=\"high\")`", "/all", json!(true)),
        ("Two lines.\r\n@nanosoldier runtests(\"One\", subdir = \"lib/One\")", "/subdir", json!("lib/One")),
        ("@Nanosoldier `runtests([\"A\", \"B_2\",], use_blacklist = false)`", "/packages", json!(["A", "B_2"])),
        (
            "@pkgeval `runtests(vs = \"#v1.10.4\")`",
            "/vs",
            json!({"repository": null, "kind": "tag", "name": "v1.10.4"}),
        ),
        (
            "@pkgeval `runtests(vs = \"a/b@0123abc\")`",
            "/vs",
            json!({"repository": "a/b", "kind": "commit", "name": "0123abc"}),
        ),
        (
            "@pkgeval `runtests(vs = \"release/1\")`",
            "/vs",
            json!({"repository": null, "kind": "ref", "name": "release/1"}),
        ),
        (
            "@pkgeval `runtests(vs = \"%self\", configuration = (goal = :load))`",
            "/vs_configuration/goal",
            json!("load"),
        ),
        (
            "@pkgeval `runtests(configuration = (julia_args = [\"-O3\"],), vs_configuration = ())`",
            "/vs_configuration/julia_args",
            json!([]),
        ),
        (
            "@pkgeval `runtests(configuration = (memory_limit = 4 * 2^30,))`",
            "/configuration/memory_limit",
            json!(4_u64 << 30),
        ),
        (
            "@pkgeval `runtests(buildflags = [\"A=1\"], vs_buildflags = [\"B=2\"])`",
            "/vs_configuration/buildflags",
            json!(["B=2"]),
        ),
        (
            "@pkgeval `runbenchmarks(!\"a\" && (\"b\" || \"c\"), vs = \":main\")`",
            "/tags",
            json!("!\"a\" && (\"b\" || \"c\")"),
        ),
        ("@pkgeval `runtests(configuration = (julia = \"1.10\",))`", "/vs_configuration/julia", json!("1.10")),
        ("@pkgeval `runtests(configuration = (rustc_args = \"-O\",))`", "/configuration/rustc_args", json!(["-O"])),
        ("@pkgeval `runbenchmarks(vs = \":main\")`", "/vs/kind", json!("branch")),
    ];
    for (text, field, expected) in cases {
        assert_eq!(read(text).pointer(field), Some(&expected), "{text}");
    }
}

#[test]
fn talk_and_quotations_ask_for_nothing() {
    for text in [
        "Should @nanosoldier look at this?",
        "> @pkgeval `runtests()`\n\nDone.",
        "me@pkgeval runtests()",
        "@pkgeval runs nightly",
    ] {
        assert!(Request::find(text).unwrap().is_none(), "{text}");
    }
}

#[test]
fn a_mistake_is_pointed_at() {
    let cases = [
        ("runtest()", "runtest(", "no command"),
        ("runtests", "`", "expected `(`"),
        ("runtests(ALL, sv = \":a\")", "sv", "no keyword `sv`"),
        ("runtests([\"A\" \"B\"])", "\"B\"", "expected `,` or `]`"),
        ("runtests(“A”)", "“A", "straight quotes"),
        ("runtests(vs = \":--upload-pack=x\")", "\":--", "`vs` must be"),
        ("runtests(ALL, \"A\")", "\"A\"", "name = value"),
        ("runtests(configuration = (rr = true,))", "rr", "no configuration field `rr`"),
        ("runtests(configuration = (registry = \"/etc\",))", "\"/etc", "`registry` must be"),
        (
            "runtests(configuration = (goal = :load,), vs_configuration = (goal = :test,))",
            "(goal = :test",
            "same on both",
        ),
        ("runbenchmarks(\"a\" & \"b\")", "& \"b", "`&&` or `||`"),
    ];
    for (call, place, message) in cases {
        let text = format!("é @pkgeval `{call}`");
        let mistake = Request::find(&text).unwrap_err();
        assert!(
            text[mistake.place.unwrap().span.start..].starts_with(place) && mistake.message.contains(message),
            "{call}: {}",
            mistake.message
        );
    }
    for command in ["runtests", "runbenchmarks"] {
        assert!(Request::find(&format!("@pkgeval {command}{}", "(".repeat(60_000))).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_mistake_lies_within_the_text(call in r#"run(tests|benchmarks)\((vs=|configuration=|ALL|[é"()\[\],;:!&1*^ \\\n]){0,16}"#) {
        let text = format!("@pkgeval {call}");
        if let Err(mistake) = Request::find(&text) {
            prop_assert!(text.get(mistake.place.unwrap().span).is_some());
        }
    }
}

#[test]
fn without_a_configuration_a_folders_files_tell_its_packages_and_their_ecosystem() {
    let found = |files: &[(&str, &str)]| {
        let (store, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut config = Config::load_template(None, &[]).unwrap();
        let names = find_packages(&Host::silent(store.path()), &mut config, &folder.path().canonicalize().unwrap());
        (config.ecosystem.value, names.unwrap().join(" "))
    };
    let workspace = [
        ("Cargo.toml", "workspace.members = ['member']"),
        ("member/Cargo.toml", "package.name = 'member'"),
        ("member/src/lib.rs", ""),
    ];
    assert_eq!(found(&workspace), ("cargo".into(), "member".into()));
    assert_eq!(found(&[&workspace[..], &[("x.py", ""), ("configure", "")]].concat()).1, "");
    let project = "name = 'Mine'\nuuid = '7876af07-990d-54b4-ab0e-23690620f79a'";
    assert_eq!(found(&[("Project.toml", project)]), ("julia".into(), "Mine".into()));
}

#[test]
fn a_request_for_clippy_gets_compilers_that_have_it() {
    let (store, checkout) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let script =
        "git init -q && git -c user.name=pkgeval -c user.email=tests@pkgeval.invalid commit -qm A --allow-empty";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script]).current_dir(checkout.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
    assert!(shell.status().unwrap().success());
    for (goal, needs_linter) in [("clippy", true), ("check", false)] {
        let mut template = Config::load_template(None, &[]).unwrap();
        template.ecosystem.value = "cargo".to_owned();
        let text = format!("@pkgeval runtests([\"itoa\"], vs = \"%self\", configuration = (goal = :{goal},))");
        let proposal = Proposal {
            repository: Location::Local(checkout.path().to_owned()),
            head: None,
            base: None,
            server: String::new(),
            request: Request::find(&text).unwrap().unwrap(),
            dependents: Dependents::None,
            coverage: false,
        };
        let variants = compare(&Host::silent(store.path()), template, &proposal).unwrap().config.variants;
        assert_eq!(Vec::from_iter(variants.iter().map(|variant| variant.needs_linter)), [needs_linter; 2]);
    }
}

#[test]
fn a_no_break_space_is_a_space() {
    let request =
        Request::find("@pkgeval runtests([\"A\",\u{a0}\"B\"],\u{a0}subdir\u{a0}=\u{a0}\"lib\")").unwrap().unwrap();
    assert_eq!((request.packages, request.subdir.as_deref()), (vec!["A".to_owned(), "B".to_owned()], Some("lib")));
}
