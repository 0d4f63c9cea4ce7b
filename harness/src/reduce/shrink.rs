//! Tries edits from the coarse to the fine, until none is left that keeps what is wanted.

use std::collections::HashSet;

use tree_sitter::{Language, Parser, Tree};

use super::edits::{Grain, edits};

/// Of some programs, finds the first that still shows the change.
pub type Judge<'a, E> = dyn FnMut(&[String]) -> Result<Option<usize>, E> + 'a;

pub struct Shrinker {
    parser: Parser,
    text: String,
    /// How many programs are tried at once.
    batch: usize,
    /// The edits that did not work, and the programs.
    refused: HashSet<blake3::Hash>,
}

impl Shrinker {
    pub fn new(grammar: &Language, text: &str, batch: usize) -> Self {
        let mut parser = Parser::new();
        parser.set_language(grammar).expect("the grammar is of this version of tree-sitter");
        Self { parser, text: text.to_owned(), batch, refused: HashSet::new() }
    }

    /// Each program that `judge` picks is smaller than the last.
    pub fn run<E>(mut self, judge: &mut Judge<'_, E>) -> Result<(), E> {
        loop {
            while self.sweep(Grain::Definitions, judge)? {}
            if !self.sweep(Grain::Statements, judge)? && !self.sweep(Grain::Expressions, judge)? {
                return Ok(());
            }
        }
    }

    /// Says whether the program shrank.
    fn sweep<E>(&mut self, grain: Grain, judge: &mut Judge<'_, E>) -> Result<bool, E> {
        let (length, mut widest, mut put_off) = (self.text.len(), usize::MAX, HashSet::new());
        'program: loop {
            let text = self.text.clone();
            let tree = self.parse(&text);
            let mut edits = edits(&tree, &text, grain).into_iter().skip_while(move |edit| edit.width > widest);
            loop {
                let (mut tried, mut programs) = (Vec::new(), Vec::new());
                while let Some(edit) = (programs.len() < self.batch).then(|| edits.next()).flatten() {
                    let (identity, program) = (edit.identity(&text), edit.apply(&text));
                    let is_known =
                        [identity, blake3::hash(program.as_bytes())].iter().any(|hash| self.refused.contains(hash));
                    if is_known
                        || put_off.contains(&identity)
                        || programs.contains(&program)
                        || program.len() == text.len()
                    {
                        continue;
                    }
                    // The grammar does not know every form that the compiler does.
                    if self.parse(&program).root_node().has_error() && !tree.root_node().has_error() {
                        self.refused.insert(identity);
                        continue;
                    }
                    tried.push(edit);
                    programs.push(program);
                }
                if programs.is_empty() {
                    return Ok(self.text.len() < length);
                }
                let picked = judge(&programs)?;
                for (edit, program) in tried.iter().zip(&programs).take(picked.unwrap_or(usize::MAX)) {
                    self.refused.insert(blake3::hash(program.as_bytes()));
                    if edit.removes_one_definition(&text) { &mut put_off } else { &mut self.refused }
                        .insert(edit.identity(&text));
                }
                if let Some(place) = picked {
                    (self.text, widest) = (programs.swap_remove(place), tried[place].width);
                    continue 'program;
                }
            }
        }
    }

    fn parse(&mut self, text: &str) -> Tree {
        self.parser.parse(text, None).expect("the parser has a language and no time limit")
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    /// The smallest program found that has all of `wanted`, and the number of tries.
    fn shrunk(text: &str, wanted: &[&str]) -> (String, usize) {
        let (mut best, mut tries) = (text.to_owned(), 0);
        let grammar =
            crate::ecosystem::named(&crate::config::Written::nowhere("julia".to_owned())).unwrap().grammar().unwrap();
        let Ok(()) = Shrinker::new(&grammar, text, 2).run::<Infallible>(&mut |programs| {
            tries += programs.len();
            let picked = programs.iter().position(|program| wanted.iter().all(|part| program.contains(part)));
            best = picked.map_or(best.clone(), |place| programs[place].clone());
            Ok(picked)
        });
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
