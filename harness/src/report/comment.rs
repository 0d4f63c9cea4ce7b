//! What is said in a pull request: the report within a size, and the texts that come before it.

use std::convert::Infallible;

use super::markdown::parts;
use super::syntax::{block, code, link};
use crate::model::Run;

/// GitHub takes 65,536 characters, and the comment's mark needs some.
pub const COMMENT_BYTES: usize = 65_000;
const CUT: &str = "The rest is too long for this place. It is in `report.md`.";

/// The report within `most` bytes, without the links into its folder, which would lead nowhere.
pub fn comment(run: &Run, most: usize) -> String {
    let mut bare = run.clone();
    let Ok(()) = bare.move_files(|_| Ok::<_, Infallible>(None));
    let job = run.pull_request.as_ref().and_then(|pull| pull.job.as_deref());
    let mut text = String::new();
    for part in parts(&bare, job.map(|job| link("The whole report and the logs", job)).unwrap_or_default()) {
        if text.len() + part.len() + CUT.len() + 3 > most {
            return text + CUT + "\n";
        }
        text += &(part + "\n\n");
    }
    text
}

fn job_link(job: Option<&str>) -> String {
    job.map(|job| format!("\n\n{}", link("The job's log", job))).unwrap_or_default()
}

pub fn progress(commit: &str, progress: &str, job: Option<&str>) -> String {
    format!("pkgeval is evaluating {}: {}{}", code(commit), code(&format!("{progress:.300}")), job_link(job))
}

/// For a run that `started` and gave no verdict, or else for a request that could not be read.
pub fn failure(message: &str, started: bool, job: Option<&str>) -> String {
    let lines = Vec::from_iter(message.lines().take(30).map(|line| format!("{line:.400}")));
    let what = if started { "pkgeval could not finish" } else { "pkgeval cannot read this request" };
    format!("{what}:\n\n{}{}", block("text", &lines), job_link(job))
}
