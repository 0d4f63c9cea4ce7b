//! What an ecosystem says about reducing a step: its source as a program, and how to run another in its place.

use std::io;

use serde::Serialize;

use super::{Graph, Step};
use crate::model::{ChangeKind, Instructions, Program};
use crate::syntax::{Rewrite, Source};

/// What is wanted of a program's run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Purpose {
    /// Whether it passes, and a probe's value and allocations. Printing an error can take longer than all the rest.
    Pass,
    /// That, and why it fails.
    Failure,
    /// How often each line runs.
    Coverage,
    /// The measures of a package's tests.
    Measures,
    /// A probe's LLVM IR, before and after it is optimised.
    Ir,
}

/// Reduces the work of one step, on one variant.
pub trait Reducer {
    /// The step's own work as a program.
    fn original(&self) -> io::Result<Program>;

    /// Each gives up something for good, so that no row of them goes on without end.
    fn rewrites(&self, kind: Rewrite, source: &Source) -> io::Result<Vec<Program>>;

    /// The step that runs a program, with the stored compilations of all that it leaves as it was.
    fn step(&self, source: &Source, purpose: Purpose, graph: &Graph) -> Step;

    /// What stays of a signature when its code moves out of its package and its modules.
    fn without_places(&self, signature: &str) -> String;

    /// How a person runs the program, whose main file is called `main` by then, so as to see the `change`.
    fn instructions(&self, source: &Source, main: &str, change: ChangeKind) -> Instructions;
}
