//! Says why cargo failed and what each test did, from its messages and from how it ended.
//!
//! `transcript` turns cargo's JSON into the text that a person would have seen. `record` divides that
//! text among the build, single calls of rustc (`call`) and the test programs (`libtest`), each of which
//! keeps bounded `findings`. `failure` reads those, `results` lists the tests, and `verdict` weighs it
//! all against the [`Facts`].

mod call;
mod failure;
mod findings;
mod libtest;
mod record;
mod results;
#[cfg(test)]
mod results_tests;
#[cfg(test)]
mod tests;
mod transcript;
mod verdict;

use crate::model::{Phase, Reason};
pub use transcript::Transcript;

/// What is known of a step without reading its log.
pub struct Facts<'a> {
    /// The name of the crate. It is empty where that is not known.
    pub subject: &'a str,
    pub phase: Phase,
    pub passed: bool,
    /// The limit that it ran into.
    pub limit: Option<Reason>,
}

pub fn is_cargos(log: &str) -> bool {
    regex!(concat!(
        r"(?m)^pkgeval: compile |^\[INFO\] |^ +(?:Compiling|Checking|Documenting) \S+ v[0-9]|^ +Finished .* target\(s\)|^error(?:\[E[0-9]+\])?: ",
        r#"|^thread '.*panicked at |^test result: |^\{"reason":"#,
    ))
    .is_match(log)
}
