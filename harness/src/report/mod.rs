//! Pure: a run, or a forecast, as text.

mod bisection;
mod bug;
mod causes;
mod change;
mod markdown;
mod performance;
mod picture;
mod summary;
mod syntax;
mod terminal;
#[cfg(test)]
mod tests;

pub use bisection::terminal as bisection;
pub use bug::bug_report;
pub use markdown::markdown;
pub use picture::picture;
pub use terminal::{forecast, terminal, toolchains};

pub fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("the model is plain data") + "\n"
}
