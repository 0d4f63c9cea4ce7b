//! Tries edits from the coarse to the fine, until none is left that keeps what is wanted.

use std::collections::HashSet;

use tree_sitter::{Language, Parser, Tree};

use super::edits::{Edit, Grain, edits};

/// A state machine that offers smaller programs, and is told which of them still shows the change.
pub struct Shrinker {
    parser: Parser,
    text: String,
    has_syntax_error: bool,
    /// How many programs are tried at once.
    batch: usize,
    /// The edits that did not work, and the programs.
    refused: HashSet<blake3::Hash>,
    pass: Pass,
    /// What it has offered last.
    offered: Vec<(Edit, String)>,
}

/// One turn through the edits of one grain, from the widest down.
struct Pass {
    grain: Grain,
    untried: std::vec::IntoIter<Edit>,
    has_shrunk: bool,
    /// The edits that may work in the next pass, when other definitions have gone.
    put_off: HashSet<blake3::Hash>,
}

impl Pass {
    fn new(grain: Grain) -> Self {
        Self { grain, untried: Vec::new().into_iter(), has_shrunk: false, put_off: HashSet::new() }
    }
}

impl Shrinker {
    pub fn new(grammar: &Language, text: &str, batch: usize) -> Self {
        let mut parser = Parser::new();
        parser.set_language(grammar).expect("the grammar is of this version of tree-sitter");
        let mut shrinker = Self {
            parser,
            text: text.to_owned(),
            has_syntax_error: false,
            batch,
            refused: HashSet::new(),
            pass: Pass::new(Grain::Definitions),
            offered: Vec::new(),
        };
        shrinker.list_edits(usize::MAX);
        shrinker
    }

    /// Each is smaller than the last that was accepted. `None` when no edit is left.
    pub fn next_programs(&mut self) -> Option<Vec<String>> {
        loop {
            while self.offered.len() < self.batch
                && let Some(edit) = self.pass.untried.next()
            {
                self.offer(edit);
            }
            if !self.offered.is_empty() {
                return Some(self.offered.iter().map(|(_, program)| program.clone()).collect());
            }
            self.pass = Pass::new(match (self.pass.has_shrunk, self.pass.grain) {
                (true, _) => Grain::Definitions,
                (false, Grain::Definitions) => Grain::Statements,
                (false, Grain::Statements) => Grain::Expressions,
                (false, Grain::Expressions) => return None,
            });
            self.list_edits(usize::MAX);
        }
    }

    /// Takes the place of the first of the last programs that still shows the change.
    pub fn accept(&mut self, picked: Option<usize>) {
        for (place, (edit, program)) in std::mem::take(&mut self.offered).into_iter().enumerate() {
            if Some(place) == picked {
                (self.text, self.pass.has_shrunk) = (program, true);
                return self.list_edits(edit.width);
            }
            self.refused.insert(blake3::hash(program.as_bytes()));
            let known =
                if edit.removes_one_definition(&self.text) { &mut self.pass.put_off } else { &mut self.refused };
            known.insert(edit.identity(&self.text));
        }
    }

    fn list_edits(&mut self, widest: usize) {
        let tree = self.parse(&self.text.clone());
        let edits = edits(&tree, &self.text, self.pass.grain).into_iter().skip_while(|edit| edit.width > widest);
        (self.pass.untried, self.has_syntax_error) = (Vec::from_iter(edits).into_iter(), tree.root_node().has_error());
    }

    fn offer(&mut self, edit: Edit) {
        let (identity, program) = (edit.identity(&self.text), edit.apply(&self.text));
        let is_known = [identity, blake3::hash(program.as_bytes())].iter().any(|hash| self.refused.contains(hash))
            || self.pass.put_off.contains(&identity)
            || self.offered.iter().any(|(_, offered)| *offered == program);
        if is_known || program.len() == self.text.len() {
            return;
        }
        // The grammar does not know every form that the compiler does.
        if !self.has_syntax_error && self.parse(&program).root_node().has_error() {
            self.refused.insert(identity);
        } else {
            self.offered.push((edit, program));
        }
    }

    fn parse(&mut self, text: &str) -> Tree {
        self.parser.parse(text, None).expect("the parser has a language and no time limit")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The smallest program found that has all of `wanted`, and the number of tries.
    fn shrunk(text: &str, wanted: &[&str]) -> (String, usize) {
        let (mut best, mut tries) = (text.to_owned(), 0);
        let grammar = crate::ecosystem::named(&crate::config::Written::nowhere("julia".to_owned()))
            .unwrap()
            .info()
            .grammar
            .unwrap()();
        let mut shrinker = Shrinker::new(&grammar, text, 2);
        while let Some(programs) = shrinker.next_programs() {
            tries += programs.len();
            let picked = programs.iter().position(|program| wanted.iter().all(|part| program.contains(part)));
            best = picked.map_or(best.clone(), |place| programs[place].clone());
            shrinker.accept(picked);
        }
        (best, tries)
    }

    #[test]
    fn blocks_arguments_and_operands_go_and_what_is_left_parses() {
        let text = "# é\nfunction probe(x)\n    y = 1\n    for k in 1:3\n        if x\n            z = 2 + crash(y, [1, 2], é)\n        end\n    end\n    y\nend\n";
        let (best, _) = shrunk(text, &["function probe(", "crash(", "é)"]);
        assert_eq!(best.split_whitespace().collect::<String>(), "functionprobe()crash(é)end");
        assert_eq!(best.lines().count(), 3, "{best}");
    }

    #[test]
    fn unrelated_definitions_go_by_the_block() {
        let padding = |numbers: std::ops::Range<u32>| {
            String::from_iter(numbers.map(|n| format!("function f{n}(x)\n    x + {n}\nend\n\n")))
        };
        let (best, tries) =
            shrunk(&(padding(0..70) + "first\n" + &padding(70..200) + "second\n"), &["first", "second"]);
        assert_eq!(best, "first\nsecond\n");
        assert!(tries < 60, "{tries}");
    }
}
