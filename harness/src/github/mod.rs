//! The only code that speaks to GitHub. Its token is read here, and goes to no other module.

mod answer;
mod client;
mod event;

use std::io::Write;

use crate::model::Run;
use crate::report;
pub use answer::Answer;
pub use client::Client;
pub use event::Event;

/// How each of our comments begins.
const MARK: &str = "<!-- pkgeval ";
/// GitHub takes 1 MiB from each step.
const SUMMARY_BYTES: usize = 1_000_000;

/// Where `owner/repository` is found.
pub fn server() -> String {
    client::variable("GITHUB_SERVER_URL").unwrap_or_else(|| "https://github.com".to_owned())
}

/// Adds the report to the page of the Actions job, if this is one.
pub fn add_to_summary(run: &Run) -> std::io::Result<()> {
    let Some(file) = client::variable("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(file)?
        .write_all(report::comment(run, SUMMARY_BYTES).as_bytes())
}

/// Whether this is a job of GitHub Actions that a pull request, its review or a comment has started.
pub fn is_for_pull_request() -> bool {
    std::env::var("GITHUB_EVENT_NAME").is_ok_and(|event| event.starts_with("pull_request") || event == "issue_comment")
}
