//! What a driver leaves: figures in its report, and a folder for what is too large for that.

use std::path::Path;
use std::str::FromStr;

use crate::sandbox::{Container, Exit, Input, read_left};

pub const RESULTS: &str = "/pkgeval/results";
/// Its name among the outputs.
const OUTPUT: &str = "results";

pub fn add_folder(container: &mut Container) {
    container.inputs.push(Input::Folder { target: RESULTS.to_owned() });
    container.outputs.push((RESULTS.to_owned(), OUTPUT.to_owned()));
}

/// The file `name`, from among a step's `outputs`.
pub fn read(outputs: &Path, name: &str) -> Option<String> {
    read_left(&outputs.join(OUTPUT).join(name))
}

/// A figure that the driver reported. The code under test can write there too.
pub fn number<T: FromStr>(exit: &Exit, name: &str) -> Option<T> {
    exit.facts.get(name).filter(|text| text.parse().is_ok_and(f64::is_finite))?.parse().ok()
}
