//! JUnit XML: a suite for each variant, and a case for each package and probe.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::summary::verdicts;
use crate::model::{Observation, Outcome, Run, printable};

pub fn junit(run: &Run) -> String {
    let (mut report, verdicts) = (Report::new("pkgeval"), verdicts(run));
    for variant in &run.variants {
        let mut suite = TestSuite::new(variant.name.as_str());
        suite.add_property(("version", variant.version.as_str()));
        for (subject, seen) in run.observations().filter(|(_, seen)| seen.variant == variant.name) {
            let verdicts = verdicts.get(&(subject, variant.name.as_str())).map_or(&[][..], Vec::as_slice);
            let mut case = TestCase::new(subject.name, status(seen, verdicts));
            case.set_classname(format!("{}.{}", variant.name, if subject.probe { "probes" } else { "packages" }));
            case.time = seen.duration.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to memory does not fail")
}

/// A row that passes still fails here if it has regressed in another way.
fn status(seen: &Observation, verdicts: &[String]) -> TestCaseStatus {
    let has_regressed = verdicts.iter().any(|verdict| verdict.starts_with("regressed"));
    let (mut status, why) = match &seen.outcome {
        Outcome::Pass if !has_regressed => return TestCaseStatus::success(),
        Outcome::Skip(_) if has_regressed => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), seen.ruled_out.as_ref())
        }
        Outcome::Skip(_) => (TestCaseStatus::skipped(), seen.excluded_by.as_ref()),
        Outcome::Error(message) => (TestCaseStatus::non_success(NonSuccessKind::Error), Some(message)),
        outcome => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), outcome.failure().map(|failure| &failure.signature))
        }
    };
    let words = verdicts.iter().cloned().chain([seen.state()]).chain(why.cloned());
    status.set_message(printable(&Vec::from_iter(words).join(": ")));
    if let Some(failure) = seen.outcome.failure() {
        status.set_type(failure.reason.to_string());
        status.set_description(Vec::from_iter(failure.evidence.iter().map(|line| printable(line))).join("\n"));
    }
    status
}
