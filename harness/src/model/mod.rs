//! Plain data that every other module speaks in.

mod bisection;
mod bug_report;
mod change;
mod coverage;
mod ending;
mod flat;
mod forecast;
mod key;
mod limits;
mod location;
mod measure;
mod migrate;
mod observation;
mod one_or_many;
mod origin;
mod outcome;
mod package_record;
mod passes;
mod program;
mod reading;
mod run;
mod test_results;
mod text;
mod timeline;
mod track;

pub use bisection::{Bisection, Check, Sign, short_revision};
pub use bug_report::{BugReport, Instructions, Ir, IrCheck, IrCrash, Narrowed, Origin, Reduced, Side};
pub use change::{Attempt, Change, ChangeKind, CodeDiff, Confirmation, NewFailure, Rate, Tally, Verdict};
pub use coverage::{Coverage, Covered, LineCounts};
pub use ending::{Ending, STOP_MARKER, Stop};
pub use forecast::{Forecast, PlannedAction, PlannedBudget, PlannedPackage, PlannedProbe, PlannedRow, PlannedVariant};
pub use key::{Key, KeyBuilder};
pub use limits::{Limits, Usage};
pub use location::{DIRTY, Location, is_url};
pub use measure::{Measure, Measures, Outlier, Trend};
pub use observation::{Observation, VersionDifference};
pub use one_or_many::OneOrMany;
pub use origin::{PullRequest, Selected, Shard};
pub use outcome::{FailedAssertion, Failure, Outcome, Phase, Reason, SkipReason, Status};
pub use package_record::{Counts, LastTest, PackageRecord, State};
pub use passes::{PassBisection, PassRun, PassTrace};
pub use program::Program;
pub use reading::{
    Allocation, AllocationSite, CallKind, CallSite, Ratio, Reading, SiteCounts, SourceLine, TimeChange, Timing,
};
pub use run::{
    AssertionFinding, AssertionKind, Budget, CAUSES, FORMAT, LOGS, PackageResult, Presence, ProbeResult, Run,
    StepCounts, Subject, Unfinished, VariantSummary, WhyUnfinished,
};
pub use test_results::{EarlyStop, FailedTest, SurvivedCrash, TestResults, TestRun};
pub use text::{
    brief_duration, counted, duration, file_name, printable, timestamp, without_credentials, without_escapes,
};
pub use timeline::{Breakage, BriefResult, CauseEvent, Results, RunSummary, Timeline, VariantTimeline};
pub use track::{Moment, Track};
