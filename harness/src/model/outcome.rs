//! How one package, probe or step ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::AssertionKind;

/// The coarse result that `results.json` calls `status`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumIter, EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Pass,
    Crash,
    Fail,
    Killed,
    Blocked,
    Skip,
    Error,
}

impl Status {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Crash | Self::Fail | Self::Killed | Self::Blocked)
    }
}

/// Why something failed. Each reason belongs to exactly one status, which [`Reason::status`] gives.
///
/// Within a status, a more specific reason is declared before a less specific one.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumIter, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Reason {
    LlvmAssertion,
    RuntimeAssertion,
    Codegen,
    GcCorruption,
    IllegalInstruction,
    Internal,
    Segfault,
    Abort,

    Unresolvable,
    Build,
    Compile,
    Syntax,
    MethodOverwriting,
    MissingDependency,
    MissingPackage,
    BinaryDependency,
    Link,
    InvalidIr,
    Network,
    Precompile,
    Load,
    TestFailures,
    TestErrors,
    Unknown,

    TimeLimit,
    Idle,
    MemoryLimit,
    ProcessLimit,
    DiskLimit,
}

impl Reason {
    pub fn status(self) -> Status {
        use Reason::*;
        match self {
            LlvmAssertion | RuntimeAssertion | Codegen | GcCorruption | IllegalInstruction | Internal | Segfault
            | Abort => Status::Crash,
            Unresolvable | Build | Compile | Syntax | MethodOverwriting | MissingDependency | MissingPackage
            | BinaryDependency | Link | InvalidIr | Network | Precompile | Load | TestFailures | TestErrors
            | Unknown => Status::Fail,
            TimeLimit | Idle | MemoryLimit | ProcessLimit | DiskLimit => Status::Killed,
        }
    }
}

/// Why a package was not evaluated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SkipReason {
    NoTests,
    Incompatible,
    Excluded,
    /// It was selected as a dependent of a library, but its build does not use that.
    NotDependent,
    /// The baseline is run only where another variant fails, and none did.
    NotNeeded,
    /// The other variants fail just as they did in an earlier run, in which the baseline did no better.
    FailedBefore,
    /// It did not fit in the run's budget.
    OverBudget,
}

impl SkipReason {
    /// Whether it says nothing of the package on that variant.
    pub fn is_untried(self) -> bool {
        !matches!(self, Self::NoTests | Self::Incompatible)
    }
}

/// What was being done to a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Resolve,
    Build,
    Compile,
    Precompile,
    Load,
    Test,
    /// Linting a crate's tests, examples and benchmarks.
    AllTargets,
    /// Documenting a crate as docs.rs does.
    DocsRs,
    Probe,
}

/// A failed C or C++ assertion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedAssertion {
    pub condition: String,
    /// Without its return type and parameters: `llvm::Value::doRAUW`.
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// A failure with all that is known of its cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: Reason,
    /// One line that is equal for failures with the same cause: no addresses, paths, line numbers
    /// or temporary names.
    pub signature: String,
    /// The telling lines of the log, as they were printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The package in whose code the error was thrown, when that is not the one being evaluated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thrown_in: Option<String>,
    /// A finer distinction than the reason makes, such as the symbol that did not link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<FailedAssertion>,
    /// A crash's top meaningful frames, innermost first and demangled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frames: Vec<String>,
}

impl Failure {
    pub fn new(reason: Reason, signature: impl Into<String>) -> Self {
        Self {
            reason,
            signature: signature.into(),
            evidence: Vec::new(),
            phase: None,
            thrown_in: None,
            detail: None,
            assertion: None,
            frames: Vec::new(),
        }
    }

    /// The kind of the compiler's assertion that has failed, if one has.
    pub fn assertion_kind(&self) -> Option<AssertionKind> {
        match self.reason {
            Reason::LlvmAssertion => Some(AssertionKind::Llvm),
            Reason::RuntimeAssertion => Some(AssertionKind::Runtime),
            // The compiler asserts that its IR is valid.
            Reason::Codegen if self.assertion.is_some() => Some(AssertionKind::Runtime),
            _ => None,
        }
    }
}

/// How something ended. A failure of the package is data here; only `Error` is the harness's own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Pass,
    Failed(Box<Failure>),
    /// The dependency `by` failed, and this package loads it.
    Blocked {
        by: String,
        failure: Box<Failure>,
    },
    Skip(SkipReason),
    Error(String),
}

impl Outcome {
    pub fn status(&self) -> Status {
        match self {
            Self::Pass => Status::Pass,
            Self::Failed(failure) => failure.reason.status(),
            Self::Blocked { .. } => Status::Blocked,
            Self::Skip(_) => Status::Skip,
            Self::Error(_) => Status::Error,
        }
    }

    /// The package's own failure, or the one that blocks it.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) | Self::Blocked { failure, .. } => Some(failure),
            Self::Pass | Self::Skip(_) | Self::Error(_) => None,
        }
    }

    /// What `results.json` calls `reason`.
    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Skip(reason) => Some(reason.to_string()),
            _ => self.failure().map(|failure| failure.reason.to_string()),
        }
    }

    /// The dependency at fault: the one that blocks this package, or the one that threw.
    pub fn blame(&self) -> Option<&str> {
        match self {
            Self::Blocked { by, .. } => Some(by),
            _ => self.failure()?.thrown_in.as_deref(),
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}
