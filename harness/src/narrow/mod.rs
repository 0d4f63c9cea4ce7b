//! Narrows a difference down: to a commit, to a small program, to one of LLVM's passes and to its IR.

mod bisect;
mod causes;
mod endpoints;
mod ir;
mod output;
mod passes;
mod programs;
mod reduce;

pub use bisect::{Options, bisect};
pub use causes::{Extent, narrow_causes};
pub use endpoints::{Endpoints, Question};
pub use output::Output;
pub use passes::bisect_passes;
pub use reduce::{Reduction, bug_report};
