//! Reduces a package or a probe while the difference between two variants stays the same.

mod shrink;
#[cfg(test)]
mod tests;

use std::io;
use std::rc::Rc;
use std::time::Instant;

use super::endpoints::Endpoints;
use super::programs::{Candidate, CandidateSearch, Programs, Shown};
use super::{ir, passes};
use crate::fault::{Fault, Mistake};
use crate::host::Event;
use crate::judge::Symptom;
use crate::model::{BugReport, ChangeKind, LineCounts, Observation, Program, Reduced, Side, counted};
use crate::plan::Purpose;
use crate::syntax::{Guide, Source, statements};
use shrink::{Offer, Shrinker};

/// A shorter program is reduced sooner than its lines are counted.
const LEAST_LINES_TO_COVER: usize = 40;

/// What is known of a difference before anything is reduced.
pub fn bug_report(endpoints: &Endpoints<'_>) -> Result<BugReport, Fault> {
    Ok(BugReport {
        origin: endpoints.origin.clone(),
        change: endpoints.symptom.describe(),
        sides: sides(endpoints, endpoints.symptom.sides()),
        original_readings: endpoints.symptom.sides().map(|seen| seen.reading.clone()),
        reduced: None,
        bisection: endpoints.recall()?,
        pass: None,
        ir: None,
        affected: Vec::new(),
        notes: Vec::new(),
    })
}

fn sides(endpoints: &Endpoints<'_>, results: [&Observation; 2]) -> [Side; 2] {
    [0, 1].map(|index| {
        let (variant, toolchain) = endpoints.installed()[index];
        Side {
            variant: toolchain.summary(variant),
            source: toolchain.kind_of_source(variant),
            variables: variant.env.keys().cloned().collect(),
            seen: results[index].clone(),
        }
    })
}

/// One reduction, with the smallest program so far.
pub struct Reduction<'a> {
    programs: Programs<'a>,
    best: Shown,
    /// Of all the source that has been part of the program.
    original_lines: usize,
    is_finished: bool,
}

impl<'a> Reduction<'a> {
    /// Finds the program to start from.
    pub fn begin(endpoints: &'a Endpoints<'a>, deadline: Instant) -> Result<Self, Fault> {
        let (programs, subject) = (Programs::new(endpoints, Some(deadline))?, &endpoints.origin.name);
        endpoints.evaluator.host.announce(&format!("Reducing {subject}, keeping: {}", endpoints.symptom.describe()));
        let original = programs.original()?;
        let original_lines = original.program.lines();
        let best = match programs.first_that_shows(Programs::first_cut(&original).into_iter().chain([original]))? {
            Some(Some(shown)) => shown,
            Some(None) => {
                let mistake =
                    Mistake::new(format!("{subject} does not show the change when its source is run by itself"));
                return Err(mistake.help("`pkgeval shell` opens the step that does").into());
            }
            None => return Err(Mistake::new(format!("the time ended before {subject} had run once")).into()),
        };
        Ok(Self { programs, best, original_lines, is_finished: false })
    }

    /// Goes on until no edit is left or the time has ended. `save` sees the report after each change.
    pub fn shrink(&mut self, report: &mut BugReport, save: &dyn Fn(&BugReport) -> io::Result<()>) -> Result<(), Fault> {
        let (programs, mut tries) = (&self.programs, 0);
        let (host, mut criterion) = (programs.endpoints.evaluator.host, programs.criterion());
        let reducer = programs.reducer(criterion.side);
        let rewriter = |kind, source: &Source| reducer.rewrites(kind, source);
        let mut shrinker = Shrinker::new(with_coverage(programs, programs.guided(&self.best)?)?, &rewriter);
        while !self.is_finished {
            self.describe(report);
            save(report)?;
            criterion.tighten(&self.best.sides[1 - criterion.side]);
            let (lines, time) = (self.best.source.program.lines(), self.best.time_for_edits());
            let mut offer = || {
                tries += 1;
                host.tell(Event::Detail(&format!("{} after {}", counted(lines, "line"), counted(tries, "program"))));
                let candidate = |Offer { source, number, is_rewrite }| Candidate {
                    source,
                    number,
                    time: if is_rewrite { None } else { time },
                };
                Ok(shrinker.next()?.map(candidate))
            };
            match programs.run(CandidateSearch::new(programs, &criterion, &mut offer))?.transpose()? {
                Some(Some(shown)) => {
                    let mut source = programs.guided(&shown)?;
                    let is_new = |path: &String| self.best.source.file(path).is_none() && *path != source.program.main;
                    if source.files.iter().any(|file| is_new(&file.path)) {
                        self.original_lines += source.program.lines().saturating_sub(lines);
                        source = with_coverage(programs, source)?;
                    }
                    tracing::debug!("{} lines after {tries} programs", source.program.lines());
                    shrinker.accept(shown.number, source);
                    self.best = shown;
                }
                Some(None) => self.is_finished = true,
                None => break,
            }
        }
        self.describe(report);
        Ok(save(report)?)
    }

    fn describe(&self, report: &mut BugReport) {
        let (endpoints, Shown { source, sides: [baseline, candidate], .. }) = (self.programs.endpoints, &self.best);
        let files = source.files.iter().map(|file| (file.path.clone(), file.text.clone())).collect();
        let program = Program { files, ..source.program.clone() };
        let main = if program.is_one_file() {
            endpoints.question.reduced_file_name(source.language)
        } else {
            program.main.clone()
        };
        let change = endpoints.symptom.kind();
        let [first, second] = [0, 1].map(|variant| self.programs.reducer(variant).instructions(source, &main, change));
        let language = source.language.name;
        let (original_lines, is_finished) = (self.original_lines, self.is_finished);
        report.reduced = Some(Reduced {
            language,
            program,
            main,
            instructions: first.with_files_of(second),
            original_lines,
            is_finished,
        });
        report.sides = sides(endpoints, [baseline, candidate]);
        let now = match &candidate.timing {
            Some(timing) => Symptom::of_timing(baseline, candidate, timing),
            None if endpoints.symptom.kind() == ChangeKind::Status => None,
            None => Symptom::between(baseline, candidate, Some(endpoints.symptom.kind()), None),
        };
        report.change = now.as_ref().unwrap_or(&endpoints.symptom).describe();
    }

    /// Adds the pass and the IR that show the change, or else why there are none.
    pub fn look_into_llvm(&mut self, report: &mut BugReport, deadline: Instant) -> Result<(), Fault> {
        self.programs.deadline = Some(deadline);
        if passes::can_show(&self.programs.endpoints.symptom) {
            report.pass =
                report.note_if_absent("No pass is named", passes::of_program(&self.programs, &self.best.source))?;
        }
        if ir::can_show(self.programs.endpoints) {
            report.ir = report.note_if_absent("There is no IR", ir::of_program(&self.programs, &self.best.source))?;
        }
        Ok(())
    }
}

impl BugReport {
    /// Makes a note of what cannot be had, where that is no fault of the harness.
    pub fn note_if_absent<T>(&mut self, what: &str, result: Result<T, Fault>) -> Result<Option<T>, Fault> {
        if let Err(Fault::Mistake(mistake)) = &result {
            self.notes.push((what.to_owned(), mistake.message.clone()));
            return Ok(None);
        }
        result.map(Some)
    }
}

/// Notes the code that has run on neither variant. A process that crashes leaves no counts.
fn with_coverage(programs: &Programs<'_>, source: Source) -> Result<Source, Fault> {
    if !source.language.has_coverage || source.program.lines() < LEAST_LINES_TO_COVER {
        return Ok(source);
    }
    let mut counts = LineCounts::new();
    for finding in programs.findings(&source, Purpose::Coverage)?.unwrap_or_default() {
        for (path, lines) in finding.lines {
            let sums = counts.entry(path).or_default();
            lines.into_iter().for_each(|(line, count)| *sums.entry(line).or_default() |= count);
        }
    }
    let never_run = if counts.is_empty() { Default::default() } else { statements::uncovered(&source, &counts) };
    Ok(Source { guide: Rc::new(Guide { never_run, stack: source.guide.stack.clone() }), ..source })
}
