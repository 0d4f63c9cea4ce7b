//! A run's folder: `report.md`, `results.json`, `logs/` and `causes/`.

mod causes;
mod files;
mod replace;
mod series;
#[cfg(test)]
mod tests;
mod writer;

pub use causes::CauseFolder;
pub use files::{folder_of, load, own_file, read_file, save};
pub use replace::is_part_of_a_run;
pub use series::find_series;
pub use writer::RunFolder;
