//! Finds how far a test set had got, from the stack of an exception outside its tests.

use std::collections::BTreeSet;

/// The outermost frames are the ones that matter, and a stack may be printed with any depth.
const KEPT: usize = 256;
const MOST_PLACES: usize = 8;

/// The frames of such a stack, in the order in which they are printed.
#[derive(Debug, Clone)]
pub struct SetStack {
    file: String,
    /// Where the set starts.
    line: u32,
    frames: Vec<Frame>,
}

#[derive(Debug, Clone, Default)]
struct Frame {
    top_level: bool,
    in_macro: bool,
    in_test_library: bool,
    /// It is present if the frame is in the set's file, and not above the set's start.
    line: Option<u32>,
    /// Its file and line, if it is in a folder of tests.
    place: Option<String>,
}

/// The statement in a set's body that threw.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub line: u32,
    /// The places among the tests that it had led to.
    pub inner_places: BTreeSet<String>,
}

impl SetStack {
    pub fn new(location: &str) -> Self {
        let (file, line) = location.rsplit_once(':').unwrap_or_default();
        Self { file: file.to_owned(), line: line.parse().unwrap_or(u32::MAX), frames: Vec::new() }
    }

    /// Takes a line of the stack. From Julia 1.6, a frame's place has a line of its own.
    pub fn read(&mut self, text: &str) {
        if text.starts_with('[') {
            if self.frames.len() == 2 * KEPT {
                self.frames.drain(..KEPT);
            }
            let (top_level, in_macro) = (text.contains("] top-level scope"), text.contains("] macro expansion"));
            self.frames.push(Frame { top_level, in_macro, ..Frame::default() });
        }
        let Some((path, rest)) = text.rsplit_once(':') else { return };
        let Some(line) = rest.split(' ').next().and_then(|number| number.parse().ok()) else { return };
        let in_file = match path.rsplit_once(" ~/") {
            Some((_, below_home)) => self.file.ends_with(below_home),
            None => path.strip_suffix(&self.file).is_some_and(|before| before.ends_with(' ')),
        };
        if let Some(frame) = self.frames.last_mut() {
            frame.in_test_library = path.ends_with("Test/src/Test.jl");
            frame.line = (in_file && line >= self.line).then_some(line);
            frame.place = path.rsplit_once("/test/").map(|(_, file)| format!("test/{file:.200}:{line}"));
        }
    }

    pub fn statement(&self) -> Option<Statement> {
        let frames = self.outermost_first();
        // The frame that expands `@testset` has the first line of the body, whichever line is running.
        let expands = |pair: &[Frame]| if pair[1].in_macro && pair[1].in_test_library { pair[0].line } else { None };
        let sets = frames.windows(2).enumerate().filter_map(|(index, pair)| Some((expands(pair)?, index)));
        // The set's own line is that of the set around it, unless all of it is on one line.
        let set = sets.min_by_key(|&(line, _)| (line == self.line, line));
        let inside = &frames[set.map_or(0, |(_, index)| index + 1)..];
        let index = inside.iter().position(|frame| frame.line > Some(self.line))?;
        let inner = inside[index..].iter().filter(|frame| frame.place != inside[index].place);
        let inner_places = inner.filter_map(|frame| frame.place.clone()).take(MOST_PLACES).collect();
        Some(Statement { line: inside[index].line?, inner_places })
    }

    /// Julia 1.12 prints the macros of top-level code after it, and the outermost of them first.
    fn outermost_first(&self) -> Vec<Frame> {
        let mut frames = self.frames.clone();
        for run in frames.chunk_by_mut(|first, second| second.in_macro && (first.top_level || first.in_macro)) {
            if run[0].top_level {
                run.reverse();
            }
        }
        frames.reverse();
        frames
    }
}
