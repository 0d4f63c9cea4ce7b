//! A change to some ranges of a program's text.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::Node;

use super::{File, Language, nodes};
use crate::model::Program;

/// Equal for the same edit to what is left of a program after other edits.
pub type Identity = blake3::Hash;

/// Ranges of a program's files, each with the text that takes its place.
#[derive(Debug, Clone)]
pub struct Edit {
    replacements: Vec<(String, Range<usize>, String)>,
    pub identity: Identity,
}

impl Edit {
    /// `context` tells it from the same change elsewhere.
    pub fn of_range(file: &File, range: Range<usize>, text: &str, context: &str) -> Self {
        // Indentation changes as blocks go.
        let words = [&file.text[range.clone()], "\0", text, "\0", context].map(str::split_whitespace);
        let identity = blake3::hash(String::from_iter(words.into_iter().flatten()).as_bytes());
        Self { replacements: vec![(file.path.clone(), range, text.to_owned())], identity }
    }

    pub fn replace(file: &File, node: Node<'_>, text: &str) -> Self {
        Self::of_range(file, node.byte_range(), text, &context(file, node))
    }

    /// With its prefixes, its separator and, if nothing else is on them, its lines.
    pub fn remove(language: &Language, file: &File, node: Node<'_>) -> Self {
        Self::of_range(file, nodes::extent(language, file, node), "", &context(file, node))
    }

    pub fn empty(file: &File) -> Self {
        Self::of_range(file, 0..file.text.len(), "", "").known_as(&file.path)
    }

    /// For an edit that would get another identity from each small change to the program.
    pub fn known_as(self, name: &str) -> Self {
        Self { identity: blake3::hash(name.as_bytes()), ..self }
    }

    /// All of `edits` as one.
    pub fn join(edits: impl IntoIterator<Item = Self>) -> Self {
        let (mut replacements, mut identity) = (Vec::new(), blake3::Hasher::new());
        for edit in edits {
            identity.update(edit.identity.as_bytes());
            replacements.extend(edit.replacements);
        }
        Self { replacements, identity: identity.finalize() }
    }

    /// Of two replacements that overlap, the outer one counts. Removals add up.
    pub fn apply<'e>(edits: impl IntoIterator<Item = &'e Self>, program: &Program) -> Program {
        let mut by_file: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (path, range, text) in edits.into_iter().flat_map(|edit| &edit.replacements) {
            by_file.entry(path).or_default().push((range, text));
        }
        let mut edited = program.clone();
        for (path, mut replacements) in by_file {
            replacements.sort_by_key(|(range, _)| (range.start, !range.is_empty(), std::cmp::Reverse(range.end)));
            let (old, mut new, mut done) = (&program.files[path], String::new(), 0);
            for (range, text) in replacements {
                if range.start >= done {
                    new.extend([&old[done..range.start], text]);
                    done = range.end;
                } else if text.is_empty() {
                    done = done.max(range.end);
                }
            }
            edited.files.insert(path.to_owned(), (new + &old[done..]).into());
        }
        edited
    }
}

/// The first line of each construct that `node` lies in, and the part of its own line that precedes it.
fn context(file: &File, node: Node<'_>) -> String {
    let start = node.start_byte();
    let before = &file.text[start - node.start_position().column..start];
    let around = nodes::ancestors(node)
        .filter(|outer| outer.parent().is_some() && outer.start_position().row < node.start_position().row);
    around.filter_map(|outer| file.code(outer).lines().next()).chain([before]).collect()
}
