//! What a run's goal asks of a crate's dependencies.

use crate::config::Goal;

/// Whether the goal needs no more of a library than its metadata.
pub fn only_checks(goal: Goal) -> bool {
    matches!(goal, Goal::Check | Goal::Clippy | Goal::Doc)
}

/// What `runs` during a compilation has to be built, whatever the goal.
pub fn of_dependency(goal: Goal, runs: bool) -> Goal {
    if only_checks(goal) && !runs { Goal::Check } else { Goal::Build }
}
