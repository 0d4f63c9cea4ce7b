//! Finds how far a test set had got, from the stack of an exception outside its tests.

/// The outermost frames are the ones that matter, and a stack may be printed with any depth.
const KEPT: usize = 256;

/// The frames of such a stack, in the order in which they are printed.
#[derive(Debug, Clone)]
pub struct SetStack {
    file: String,
    /// Where the set starts.
    line: u32,
    frames: Vec<Frame>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Frame {
    top_level: bool,
    in_macro: bool,
    in_test_library: bool,
    /// It is present if the frame is in the set's file, and not above the set's start.
    line: Option<u32>,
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
        let line = rest.split(' ').next().and_then(|number| number.parse().ok()).filter(|&line| line >= self.line);
        let in_file = match path.rsplit_once(" ~/") {
            Some((_, below_home)) => self.file.ends_with(below_home),
            None => path.strip_suffix(&self.file).is_some_and(|before| before.ends_with(' ')),
        };
        if let Some(frame) = self.frames.last_mut() {
            frame.in_test_library = path.ends_with("Test/src/Test.jl");
            frame.line = if in_file { line } else { None };
        }
    }

    /// The line of the statement in the set's body that threw.
    pub fn statement(&self) -> Option<u32> {
        let frames = self.outermost_first();
        // The frame that expands `@testset` has the first line of the body, whichever line is running.
        let expands = |pair: &[Frame]| if pair[1].in_macro && pair[1].in_test_library { pair[0].line } else { None };
        let sets = frames.windows(2).enumerate().filter_map(|(index, pair)| Some((expands(pair)?, index)));
        // The set's own line is that of the set around it, unless all of it is on one line.
        let set = sets.min_by_key(|&(line, _)| (line == self.line, line));
        let inside = &frames[set.map_or(0, |(_, index)| index + 1)..];
        inside.iter().filter_map(|frame| frame.line).find(|&line| line > self.line)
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
