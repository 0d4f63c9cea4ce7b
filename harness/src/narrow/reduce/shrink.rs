//! Pure: goes through a language's passes, from the coarse to the fine, until no edit is left that keeps what is wanted.

use std::collections::HashMap;
use std::io;

use crate::model::{Key, Program};
use crate::syntax::{Edit, Identity, Pass, Rewrite, Source};

/// A group of so many edits is followed by single ones.
const SMALL_GROUP: usize = 3;

/// The ecosystem's changes to a whole program.
pub type Rewriter<'a> = &'a dyn Fn(Rewrite, &Source) -> io::Result<Vec<Program>>;

/// A state machine that offers smaller programs. Each is offered as if all before it had failed, so that several
/// can be tried at once.
pub struct Shrinker<'a> {
    pub source: Source,
    rewriter: Rewriter<'a>,
    position: Position,
    /// Those of the pass at hand.
    edits: Option<Vec<Edit>>,
    rewrites: Option<std::vec::IntoIter<Program>>,
    /// The places of the cleanup passes that have not been tried since the last change.
    cleanups: Vec<usize>,
    /// The offers so far. Each has the position to go on from if it is accepted.
    offers: Vec<Position>,
    /// For each program, the offer that it was.
    tried: HashMap<Key, usize>,
    /// For each edit that has failed alone: the offer and its sweep.
    refused: HashMap<Identity, (usize, u32)>,
    /// For each edit of a cleanup that has failed, the offer.
    doubted: HashMap<Identity, usize>,
}

#[derive(Clone, Copy, Default)]
struct Position {
    pass: usize,
    /// How many edits are tried at once, and where the next group ends. It is absent at the start of a pass.
    group: Option<(usize, usize)>,
    /// A removal that has failed may work once other code has gone, so it is tried again in the next sweep.
    sweep: u32,
    has_changed_in_round: bool,
    has_changed_in_sweep: bool,
}

/// A program that a [`Shrinker`] offers.
pub struct Offer {
    pub source: Source,
    pub number: usize,
    /// Whether it may well take longer than the program that it is made from.
    pub is_rewrite: bool,
}

impl<'a> Shrinker<'a> {
    pub fn new(source: Source, rewriter: Rewriter<'a>) -> Self {
        Self {
            tried: HashMap::from([(source.program.key(), 0)]),
            source,
            rewriter,
            position: Position::default(),
            edits: None,
            rewrites: None,
            cleanups: Vec::new(),
            offers: vec![Position::default()],
            refused: HashMap::new(),
            doubted: HashMap::new(),
        }
    }

    /// Takes the `source` of the offer with that `number`. The later offers count as never made.
    pub fn accept(&mut self, number: usize, source: Source) {
        self.tried.retain(|_, offer| *offer <= number);
        self.refused.retain(|_, (offer, _)| *offer < number);
        self.doubted.retain(|_, offer| *offer < number);
        self.offers.truncate(number + 1);
        let passes = source.language.passes.iter().enumerate();
        self.cleanups =
            passes.filter(|(_, pass)| matches!(pass, Pass::Cleanup(_))).map(|(place, _)| place).rev().collect();
        self.position = Position { has_changed_in_round: true, has_changed_in_sweep: true, ..self.offers[number] };
        self.cleanups.retain(|&place| place < self.position.pass);
        (self.source, self.edits, self.rewrites) = (source, None, None);
    }

    /// `None` when no edit is left.
    pub fn next(&mut self) -> io::Result<Option<Offer>> {
        loop {
            let (program, resume, is_rewrite) =
                match (self.cleanup(), self.source.language.passes.get(self.position.pass)) {
                    (Some(program), _) => (Some(program), self.position, false),
                    (None, None) => return Ok(None),
                    (None, Some(&Pass::Rewrite(kind))) => {
                        let pass = if kind == Rewrite::Inline { 0 } else { self.position.pass };
                        let resume = Position { pass, ..self.position };
                        (self.rewrite(kind)?, resume, true)
                    }
                    (None, Some(&(Pass::Together(list) | Pass::Cleanup(list)))) => {
                        let (program, resume) = self.group(list);
                        (program, resume, false)
                    }
                    (None, Some(&Pass::Singly(list))) => {
                        let resume = self.position;
                        (self.single(list, u32::MAX), resume, false)
                    }
                    (None, Some(Pass::Barrier)) => {
                        self.pass_barrier();
                        continue;
                    }
                };
            let Some(program) = program else { continue };
            let key = program.key();
            if self.tried.contains_key(&key) {
                continue;
            }
            let (number, source) = (self.offers.len(), self.source.with_program(program));
            self.tried.insert(key, number);
            self.offers.push(resume);
            if is_rewrite || !source.has_new_syntax_error(&self.source) {
                return Ok(Some(Offer { source, number, is_rewrite }));
            }
        }
    }

    fn go_to(&mut self, pass: usize) {
        (self.position.pass, self.position.group, self.edits, self.rewrites) = (pass, None, None, None);
    }

    fn pass_barrier(&mut self) {
        let position = &mut self.position;
        let next = if std::mem::take(&mut position.has_changed_in_round) {
            0
        } else if std::mem::take(&mut position.has_changed_in_sweep) {
            position.sweep += 1;
            0
        } else {
            position.pass + 1
        };
        self.go_to(next);
    }

    fn cleanup(&mut self) -> Option<Program> {
        while let Some(Pass::Cleanup(list)) = self.cleanups.pop().map(|place| self.source.language.passes[place]) {
            let mut edits = list(&self.source);
            edits.retain(|edit| {
                !self.refused.contains_key(&edit.identity) && !self.doubted.contains_key(&edit.identity)
            });
            if !edits.is_empty() {
                self.doubted.extend(edits.iter().map(|edit| (edit.identity, self.offers.len())));
                return Some(Edit::apply(&edits, &self.source.program));
            }
        }
        None
    }

    fn rewrite(&mut self, kind: Rewrite) -> io::Result<Option<Program>> {
        let programs = match &mut self.rewrites {
            Some(programs) => programs,
            none => none.insert((self.rewriter)(kind, &self.source)?.into_iter()),
        };
        let program = programs.next();
        if program.is_none() {
            self.go_to(self.position.pass + 1);
        }
        Ok(program)
    }

    /// With the position to go on from.
    fn group(&mut self, list: fn(&Source) -> Vec<Edit>) -> (Option<Program>, Position) {
        let edits = self.edits.get_or_insert_with(|| list(&self.source));
        let fresh = Vec::from_iter(edits.iter().filter(|edit| !self.refused.contains_key(&edit.identity)));
        let (width, end) = self.position.group.unwrap_or((fresh.len(), fresh.len()));
        let (width, end) = (width.min(fresh.len()), end.min(fresh.len()));
        if width <= 1 {
            let resume = Position { group: self.position.group.and(Some((1, 0))), ..self.position };
            self.position.group = Some((1, 0));
            return (self.single(list, self.position.sweep), resume);
        }
        let start = end.saturating_sub(width);
        let narrower = (if width <= SMALL_GROUP { 1 } else { width.div_ceil(2) }, usize::MAX);
        self.position.group = Some(if start == 0 { narrower } else { (width, start) });
        // When all its edits have worked, the pass may have new ones.
        let resume = if end - start == fresh.len() { Position { group: None, ..self.position } } else { self.position };
        (Some(Edit::apply(fresh[start..end].iter().copied(), &self.source.program)), resume)
    }

    /// The next edit that has not failed in this `sweep`. Removals go from the end, since a definition comes before its uses.
    fn single(&mut self, list: fn(&Source) -> Vec<Edit>, sweep: u32) -> Option<Program> {
        let edits = self.edits.get_or_insert_with(|| list(&self.source));
        let mut open =
            edits.iter().filter(|edit| self.refused.get(&edit.identity).is_none_or(|&(_, failed)| failed < sweep));
        let Some(edit) = (if sweep == u32::MAX { open.next() } else { open.next_back() }) else {
            self.go_to(self.position.pass + 1);
            return None;
        };
        let (identity, program) = (edit.identity, Edit::apply([edit], &self.source.program));
        self.refused.insert(identity, (self.offers.len(), sweep));
        Some(program)
    }
}
