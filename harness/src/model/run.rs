//! A finished run: the content of `results.json`.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{Change, ChangeKind, Key, Moment, Observation, PullRequest, Shard, Status, Trend, Verdict};

/// The version of `results.json` that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
/// The folder, within a run's, of the files that its results name.
pub const LOGS: &str = "logs";
/// That of its bug reports.
pub const CAUSES: &str = "causes";

/// The results of one evaluation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub format: u32,
    pub complete: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<Unfinished>,
    #[serde(default)]
    pub ecosystem: String,
    /// The version of pkgeval that made the run.
    #[serde(default)]
    pub pkgeval: String,
    /// The configuration file and the run's folder, as they were given.
    #[serde(default)]
    pub config: String,
    #[serde(default)]
    pub folder: String,
    /// In RFC 3339.
    #[serde(default)]
    pub started: String,
    #[serde(default)]
    pub seconds: f64,
    /// The baseline ran only where another variant failed, so no improvement could be seen.
    #[serde(default)]
    pub baseline_on_failure: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    #[serde(default)]
    pub steps: StepCounts,
    pub variants: Vec<VariantSummary>,
    pub results: Vec<PackageResult>,
    #[serde(default)]
    pub probes: Vec<ProbeResult>,
    #[serde(default)]
    pub changes: Vec<Change>,
    #[serde(default)]
    pub trends: Vec<Trend>,
    /// The file in the run's folder that shows the trends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<String>,
    /// When the run before started, in this configuration's history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<String>,
    /// The arguments that repeat it, where those are not `run --config`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The options that replaced the configuration's selection.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub narrowing: Vec<String>,
    /// Its two variants come from two runs, so no configuration has both.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub across_runs: bool,
    /// Its selection is the regressions of a run that was incomplete, and so may have more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeats_incomplete_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
}

impl Run {
    pub fn has_regression(&self) -> bool {
        self.changes.iter().any(|change| change.verdict == Verdict::Regressed)
    }

    /// Every package's row, then every probe's.
    pub fn observations(&self) -> impl Iterator<Item = (Subject<'_>, &Observation)> {
        let packages = self.results.iter().map(|row| (Subject { name: &row.package, probe: false }, &row.seen));
        let probes = self.probes.iter().map(|row| (Subject { name: &row.probe, probe: true }, &row.seen));
        packages.chain(probes)
    }

    /// Gives each file that it names the path that `locate` gives, if any.
    pub fn move_files<E>(&mut self, mut locate: impl FnMut(&str) -> Result<Option<String>, E>) -> Result<(), E> {
        let mut paths = vec![&mut self.picture];
        paths.extend(self.variants.iter_mut().map(|variant| &mut variant.build_log));
        let rows =
            self.results.iter_mut().map(|row| &mut row.seen).chain(self.probes.iter_mut().map(|row| &mut row.seen));
        for seen in rows {
            paths.push(&mut seen.log);
            paths.extend(seen.coverage.as_mut().map(|coverage| &mut coverage.lcov));
        }
        for change in &mut self.changes {
            paths.extend(change.failures.iter_mut().map(|failure| &mut failure.log));
            paths.extend(change.ir_diff.as_mut().map(|diff| &mut diff.file));
            for narrowed in &mut change.narrowed {
                narrowed.files =
                    narrowed.files.iter().filter_map(|path| locate(path).transpose()).collect::<Result<_, _>>()?;
                paths.push(&mut narrowed.issue);
            }
            if let Some(confirmation) = &mut change.confirmation {
                paths.push(&mut confirmation.debugger_log);
                paths.extend(confirmation.attempts.iter_mut().map(|attempt| &mut attempt.log));
            }
        }
        for path in paths {
            *path = path.as_deref().map(&mut locate).transpose()?.flatten();
        }
        Ok(())
    }

    /// Puts the changes into the one order that does not depend on how they were found.
    pub fn sort_changes(&mut self) {
        let is_other = |change: &Change| (change.kind, change.verdict) != (ChangeKind::Status, Verdict::Regressed);
        self.changes.sort_by(|a, b| (a.about(), is_other(a)).cmp(&(b.about(), is_other(b))));
    }

    /// Whether `variant` has assertions that the baseline lacks. They are expected to cost time.
    pub fn adds_assertions(&self, variant: &str) -> bool {
        let mut own = self.variants.iter().filter(|one| one.name == variant).flat_map(|one| &one.assertions);
        own.any(|kind| !self.variants[0].assertions.contains(kind))
    }

    /// The kinds of assertion that the baseline can fail as the other variants can.
    pub fn baseline_assertions(&self) -> Vec<AssertionKind> {
        let baseline = &self.variants[0];
        let is_added = |kind: &&AssertionKind| self.variants.iter().any(|variant| variant.assertions.contains(kind));
        let of_releases = baseline.release_assertions.iter().filter(|kind| !is_added(kind));
        baseline.assertions.iter().chain(of_releases).copied().collect()
    }

    /// The packages that did not fit in a budget.
    pub fn left_out(&self) -> BTreeSet<&str> {
        self.results.iter().filter(|row| row.seen.is_over_budget()).map(|row| row.package.as_str()).collect()
    }

    /// This run, on `variant`.
    pub fn moment(&self, variant: &VariantSummary) -> Moment {
        Moment { started: self.started.clone(), version: variant.version.clone(), commit: variant.commit.clone() }
    }

    /// How many packages have `status` on `variant`.
    pub fn count(&self, variant: &str, status: Status) -> usize {
        let rows = self.results.iter().map(|row| &row.seen);
        rows.filter(|seen| seen.variant == variant && seen.outcome.status() == status).count()
    }
}

/// What a run's limit on its wall time has left of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    pub seconds: f64,
    /// How many packages did not fit.
    pub left_out: usize,
    /// How many new causes all the selected packages are expected to have, and the share of those that fit.
    pub expected_causes: f64,
    pub expected_share: f64,
    /// Of those that did not fit: the ones that had the whole budget and did not end in it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub too_long: Vec<String>,
    /// Of those that did not fit: the ones that had regressed, or seemed to, when they last ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_regressions: Vec<String>,
    /// Whether the history, which would name those, could not be had from the remote.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_history: bool,
}

/// Tells of a run that leaves out the packages which it has not compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfinished {
    pub why: WhyUnfinished,
    /// How many rows are left out.
    pub results: usize,
}

/// Why a run is [`Unfinished`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhyUnfinished {
    Running,
    FailFast,
    /// Its budget ended before its measurements did.
    Budget,
}

/// A package or a probe. The two may share a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Subject<'a> {
    pub probe: bool,
    pub name: &'a str,
}

/// The work of a run, reruns included.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepCounts {
    pub ran: usize,
    pub reused: usize,
    /// When the oldest and the newest reused step ran.
    pub reused_from: Option<String>,
    pub reused_until: Option<String>,
    /// How often a step compiled something for itself that the graph should have given it.
    pub precompile_misses: usize,
}

/// Which of a compiler's internal assertions are meant: LLVM's, or its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumIter, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AssertionKind {
    Llvm,
    Runtime,
}

/// Whether inspection found a kind of assertion compiled into a toolchain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    On,
    Off,
    Unknown,
}

/// What inspecting a toolchain showed about one kind of assertion.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssertionFinding {
    pub kind: AssertionKind,
    pub found: Presence,
    pub evidence: String,
}

/// What a finished run records of one variant: its compiler, its assertions and its total time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VariantSummary {
    pub name: String,
    pub version: String,
    /// Equal for the same compiler with the same settings, whatever the variant is called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Key>,
    /// The kinds that inspection proved to be on, whether or not they were asked for.
    #[serde(default)]
    pub assertions: Vec<AssertionKind>,
    /// The kinds of which every build of the compiler has some.
    #[serde(skip)]
    pub release_assertions: Vec<AssertionKind>,
    #[serde(default)]
    pub assertion_findings: Vec<AssertionFinding>,
    #[serde(default)]
    pub commit: Option<String>,
    /// Set where the variants are the two sides of a change to a package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package_commit: Option<String>,
    /// Where the toolchain came from, in words.
    #[serde(default)]
    pub source: String,
    #[serde(default)]
    pub args: Vec<String>,
    /// The time of its steps added up, whenever they ran, without reruns.
    #[serde(default)]
    pub seconds: f64,
    /// Its time over the baseline's, across the steps that passed on both.
    #[serde(default)]
    pub time_ratio: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_log: Option<String>,
}

impl VariantSummary {
    /// The commit that is being evaluated, which is the compiler's unless it is a package's.
    pub fn evaluated_commit(&self) -> Option<&str> {
        self.package_commit.as_deref().or(self.commit.as_deref())
    }
}

/// The result of one package on one variant, with the version that was evaluated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PackageResult {
    pub package: String,
    pub version: Option<String>,
    #[serde(flatten)]
    pub seen: Observation,
}

/// The result of one probe or benchmark on one variant.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProbeResult {
    pub probe: String,
    #[serde(flatten)]
    pub seen: Observation,
}
