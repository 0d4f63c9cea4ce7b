use super::*;
use crate::judge;
use crate::model::{
    Confirmation, Failure, Observation, Outcome, PackageResult, Rate, Reason, Run, Tally, VariantSummary, Verdict,
};

/// Each package with its outcome on the baseline and on the candidate.
pub(super) fn run_of(packages: impl IntoIterator<Item = (String, Outcome, Outcome)>) -> Run {
    let variants = ["base", "new"].map(|name| VariantSummary { name: name.to_owned(), ..VariantSummary::default() });
    let rows = packages.into_iter().flat_map(|(package, base, new)| {
        [("base", base), ("new", new)].map(|(variant, outcome)| PackageResult {
            package: package.clone(),
            version: None,
            seen: Observation::new(variant, outcome),
        })
    });
    let run = Run { complete: true, variants: variants.into(), results: rows.collect(), ..Run::default() };
    Run { changes: judge::changes(&run), ..run }
}

fn failed(reason: Reason, signature: &str) -> Outcome {
    Failure { evidence: vec![signature.to_owned()], ..Failure::new(reason, signature) }.into()
}

#[test]
fn an_all_clear_shows_its_blind_spots() {
    let dark = |name: &str, reason| (name.to_owned(), failed(reason, name), failed(reason, name));
    let run = run_of([
        ("A".to_owned(), Outcome::Pass, Outcome::Pass),
        dark("B", Reason::Network),
        dark("C", Reason::Network),
        dark("D", Reason::Idle),
    ]);
    let expected = "**No regression in 4 packages.**\n\n3 packages tell us nothing, because they fail on the baseline too: 2 network, 1 idle.";
    assert!(markdown(&run).contains(expected) && markdown(&run).contains("`network = true`"), "{}", markdown(&run));
    let report = markdown(&run_of([dark("D", Reason::Idle)]));
    assert!(
        report.contains("**Nothing could be compared: 0 of 1 package pass") && !report.contains("network"),
        "{report}"
    );
}

#[test]
fn one_variant_claims_no_comparison() {
    let mut run = run_of([("A".to_owned(), Outcome::Pass, Outcome::Pass)]);
    run.variants.pop();
    run.results.pop();
    assert_eq!(headline(&run), "1 of 1 package passes, and one variant leaves nothing to compare.");
}

#[test]
fn a_bound_is_told_of_the_side_that_it_excludes() {
    let mut run = run_of(["A", "B", "C"].map(|name| (name.to_owned(), Outcome::Pass, Outcome::Pass)));
    // Only the baseline of A, only the candidate of B, and both of C.
    for row in [0, 3, 4, 5] {
        run.results[row].seen.excluded_by = Some("a bound".to_owned());
    }
    let expected =
        "keep 2 dependents from the new version. Compat bounds keep 1 dependent from the baseline's version.";
    assert!(markdown(&run).contains(expected), "{}", markdown(&run));
}

#[test]
fn crashes_come_first_even_if_only_sometimes_and_then_what_breaks_most() {
    let broken = |name: &str, reason, signature| (name.to_owned(), Outcome::Pass, failed(reason, signature));
    let mut run = run_of([
        broken("A", Reason::Load, "few"),
        broken("B", Reason::Load, "many"),
        broken("C", Reason::Load, "many"),
        broken("D", Reason::Segfault, "rare"),
    ]);
    let (baseline, candidate) =
        (Tally { runs: 5, failures: 0, crashes: 0 }, Tally { runs: 5, failures: 2, crashes: 2 });
    (run.changes[3].verdict, run.changes[3].confirmation) =
        (Verdict::Flaky, Some(Confirmation { baseline, candidate, ..Confirmation::default() }));
    let rare = &mut run.changes[3].failures[0];
    (rare.baseline, rare.candidate) = (Rate { seen: 0, runs: 5 }, Rate { seen: 2, runs: 5 });
    let report = markdown(&run);
    let headings: Vec<_> = report.lines().filter(|line| line.starts_with("### ")).collect();
    assert_eq!(
        headings,
        ["### 1. `D`: segfault on `new`, only sometimes", "### 2. `B`: load on `new`", "### 3. `A`: load on `new`"]
    );
    assert!(report.contains("**2 causes break 3 of 4 packages; 1 new crash comes only sometimes.**"));
    assert!(report.contains("crashed in 2 of 5 runs, against 0 of 5 on the baseline"));
}

#[test]
fn compile_errors_are_grouped_by_code_and_message_and_name_their_roots() {
    let error = |code: &str, message: &str, owner: &str| Failure {
        detail: Some(code.to_owned()),
        ..Failure::new(Reason::Compile, format!("{code}: {message} (in {owner})"))
    };
    let conflict = |name: &str| error("E0119", &format!("conflicting implementations of trait `{name}`"), name);
    let broken = |name: &str, outcome| (name.to_owned(), Outcome::Pass, outcome);
    let run = run_of([
        broken("own", conflict("own").into()),
        broken("user", Outcome::Blocked { by: "below".to_owned(), failure: conflict("below").into() }),
        broken("other", error("E0282", "type annotations needed", "other").into()),
    ]);
    let expected = "\
| `E0119` | `` conflicting implementations of trait `_` `` | `new` | `below` (cause 1, blocks 1), `own` (cause 3) | 2 |
| `E0282` | `type annotations needed` | `new` | `other` (cause 2) | 1 |";
    assert!(markdown(&run).contains(expected), "{}", markdown(&run));
    assert!(html(&run, &|_| None).contains(r#"["E0282","type annotations needed","new","other","1"]"#));
    assert!(!markdown(&run_of([broken("own", conflict("own").into())])).contains("by code and message"));
}

#[test]
fn the_retry_list_has_what_regressed_even_by_chance_and_what_could_not_be_run() {
    let failure = || failed(Reason::Load, "no");
    let mut run = run_of(
        [
            ("Flaky", Outcome::Pass, failure()),
            ("Improved", failure(), Outcome::Pass),
            ("Lost", Outcome::Error("no engine".to_owned()), Outcome::Pass),
            ("Old", failure(), failure()),
            ("Regressed", Outcome::Pass, failure()),
        ]
        .map(|(name, base, new)| (name.to_owned(), base, new)),
    );
    run.changes[0].verdict = Verdict::Flaky;
    assert_eq!(retry_list(&run), "Flaky\nLost\nRegressed\n");
}

#[test]
fn an_interrupted_run_shows_the_failures_that_it_could_not_confirm() {
    let mut run = run_of([("A".to_owned(), Outcome::Pass, failed(Reason::Segfault, "new"))]);
    (run.complete, run.changes[0].verdict, run.changes[0].unconfirmed) = (false, Verdict::Changed, true);
    let report = markdown(&run);
    assert!(report.contains("**Incomplete run. 1 possible regression could not be confirmed.**"), "{report}");
    assert!(report.contains("### 1. `A`: segfault on `new`, not confirmed"), "{report}");
}

#[test]
fn what_a_package_prints_stays_text() {
    let hostile = "``` | <b>@everyone</b> \u{1b}[2J\n# heading";
    let run = run_of([
        ("A".to_owned(), Outcome::Pass, failed(Reason::Load, hostile)),
        ("B".to_owned(), failed(Reason::Load, hostile), failed(Reason::Load, hostile)),
    ]);
    let report = markdown(&run);
    assert!(report.contains("\n```` ``` | <b>@everyone</b> \u{fffd}[2J # heading ````\n"), "{report}");
    assert!(report.contains("\n````text\n``` | <b>@everyone</b> \u{fffd}[2J\u{fffd}# heading\n````\n"), "{report}");
    assert!(report.contains("| load | ```` ``` \\| <b>"), "{report}");
    for (_, page) in
        pages(&run_of((0..20).map(|number| (number.to_string(), Outcome::Pass, failed(Reason::Load, hostile)))))
    {
        assert!(page.contains("| ```` ``` \\| <b>@everyone</b> \u{fffd}[2J # heading ```` |"), "{page}");
    }
    assert_eq!(comment(&run, COMMENT_BYTES).trim_end(), report.trim_end());
    let mut logged = run.clone();
    logged.results[1].seen.log = Some("log".to_owned());
    let page = html(&logged, &|_| Some(b"</script><script>alert(\x1b[91m1)</script><!--".to_vec()));
    assert!(page.contains("alert(1)") && page.matches("</script>").count() == 2 && !page.contains("<!--"));
    for text in [junit(&run), page, badge(&Observation::new(hostile, Outcome::Pass))] {
        assert!(text.contains("@everyone") && !text.contains("<b>") && !text.contains('\u{1b}'), "{text}");
    }
    let alone = Run { variants: run.variants[1..].to_vec(), ..run };
    assert!(terminal(&alone).contains("@everyone") && !terminal(&alone).contains('\u{1b}'));
}

#[test]
fn thousands_of_causes_still_give_a_report_that_github_shows() {
    let run =
        run_of((0..3000).map(|number| {
            (format!("Package{number}"), Outcome::Pass, failed(Reason::Load, &format!("error {number}")))
        }));
    let report = markdown(&run);
    assert!(report.len() < 100_000 && report.contains("And 2860 more"));
    let pages = pages(&run);
    assert!(pages.iter().all(|(path, _)| report.contains(&format!("]({path})"))));
    assert_eq!(pages.iter().map(|(_, page)| page.matches("| regressed |").count()).sum::<usize>(), 3000);
    let cut = comment(&run, 5000);
    assert!(cut.len() <= 5000 && cut.contains("### 1.") && cut.ends_with("It is in `report.md`.\n"), "{cut}");
}
