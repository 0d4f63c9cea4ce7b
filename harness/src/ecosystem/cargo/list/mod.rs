//! All the crates of a registry, and who depends on whom at their newest versions.

mod crate_list;
mod dump;
mod index;
mod obtain;
mod own_index;
#[cfg(test)]
mod tests;

pub use crate_list::{CrateList, Listed};
pub use obtain::obtain;
pub use own_index::own_index;
