//! Pure: a run, a series or a forecast as text.

mod allocations;
mod badge;
mod bisection;
mod budget;
mod bug;
mod causes;
mod change;
mod commands;
mod comment;
mod coverage;
mod errors;
mod history;
mod html;
mod junit;
mod markdown;
mod pages;
mod performance;
mod picture;
mod retry;
mod series;
mod summary;
mod syntax;
mod terminal;
#[cfg(test)]
mod tests;

pub use badge::badge;
pub use bisection::{pass_terminal as pass_bisection, terminal as bisection};
pub use bug::{REDUCED_BY_US, bug_report};
pub use commands::{again, option};
pub use comment::{COMMENT_BYTES, comment, failure, progress};
pub use coverage::lcov;
pub use html::html;
pub use junit::junit;
pub use markdown::markdown;
pub use pages::{is_page, pages};
pub use picture::picture;
pub use retry::retry_list;
pub use series::{series_headline, series_html};
pub use summary::headline;
pub use terminal::{forecast, terminal, toolchains};

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("the model is plain data") + "\n"
}
