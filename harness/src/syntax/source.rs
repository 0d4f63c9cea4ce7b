//! A program with its syntax trees, and with what its runs have shown of its lines.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use tree_sitter::{Node, Parser, Tree};

use super::{Identity, Language, nodes};
use crate::model::Program;

/// A file's path in its program, and a line that counts from 1.
pub type Place = (String, u32);

/// What runs of a program say about where to cut.
#[derive(Debug, Clone, Default)]
pub struct Guide {
    /// The lines of the test or of the error that is to be kept, and those on its stack.
    pub stack: BTreeSet<Place>,
    /// The removals of code that has not run.
    pub never_run: HashSet<Identity>,
}

/// One parsed file.
pub struct File {
    pub path: String,
    pub text: Arc<str>,
    pub tree: Tree,
}

/// A parsed program. Its files in other languages are left out.
#[derive(Clone)]
pub struct Source {
    pub language: &'static Language,
    pub program: Program,
    pub files: Vec<Rc<File>>,
    pub guide: Rc<Guide>,
}

impl File {
    pub fn parse(language: &Language, path: &str, text: Arc<str>) -> Self {
        let mut parser = Parser::new();
        parser.set_language(&(language.grammar)()).expect("the grammar is of this version of tree-sitter");
        let tree = parser.parse(&*text, None).expect("the parser has a language and no time limit");
        Self { path: path.to_owned(), text, tree }
    }

    pub fn code(&self, node: Node<'_>) -> &str {
        &self.text[node.byte_range()]
    }

    /// All named nodes, each before those inside it.
    pub fn nodes(&self) -> Vec<Node<'_>> {
        nodes::below(self.tree.root_node())
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Whether one of `places` lies on the lines of `node`.
    pub fn holds(&self, node: Node<'_>, places: &BTreeSet<Place>) -> bool {
        let (first, last) = lines_of(node).into_inner();
        places.range((self.path.clone(), first)..=(self.path.clone(), last)).next().is_some()
    }
}

pub fn lines_of(node: Node<'_>) -> RangeInclusive<u32> {
    node.start_position().row as u32 + 1..=node.end_position().row as u32 + 1
}

impl Source {
    pub fn new(language: &'static Language, program: Program) -> Self {
        Self { language, program: program.clone(), files: Vec::new(), guide: Rc::default() }.with_program(program)
    }

    /// It parses only the files that have changed.
    pub fn with_program(&self, program: Program) -> Self {
        let is_source = |path: &str| path.rsplit('.').next() == Some(self.language.extension) || path == program.main;
        let parse = |(path, text): (&String, &Arc<str>)| match self.file(path).filter(|file| file.text == *text) {
            Some(file) => Rc::clone(file),
            None => Rc::new(File::parse(self.language, path, Arc::clone(text))),
        };
        let files = program.files.iter().filter(|(path, _)| is_source(path)).map(parse).collect();
        Self { files, program, ..self.clone() }
    }

    pub fn file(&self, path: &str) -> Option<&Rc<File>> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|place| &self.files[place])
    }

    /// All named nodes of all files.
    pub fn nodes(&self) -> impl Iterator<Item = (&File, Node<'_>)> {
        self.files.iter().flat_map(|file| file.nodes().into_iter().map(move |node| (&**file, node)))
    }

    /// Whether fewer files parse than in `earlier`. The grammar does not know every form that a compiler does.
    pub fn has_new_syntax_error(&self, earlier: &Self) -> bool {
        let with_errors = |source: &Self| source.files.iter().filter(|file| file.tree.root_node().has_error()).count();
        with_errors(self) > with_errors(earlier)
    }

    /// The lines of this program that `text` names as `path:line`.
    pub fn places_in(&self, text: &str) -> BTreeSet<Place> {
        let words = text.split(|letter: char| letter.is_whitespace() || "()[]\"'`,".contains(letter));
        let place = |word: &str| {
            let mut parts = word.split(':');
            let (path, line) = (parts.next()?, parts.next()?.parse().ok()?);
            let ends_in = |long: &str, short: &str| {
                long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            };
            // An installed package has a further folder below its name.
            let is_installed = |own: &str| {
                own.split_once('/')
                    .is_some_and(|(name, rest)| ends_in(path, rest) && path.contains(&format!("/{name}/")))
            };
            let is_named = |own: &str| ends_in(path, own) || ends_in(own, path) || is_installed(own);
            let files = self.files.iter().filter(|file| is_named(&file.path));
            Some((files.max_by_key(|file| file.path.len())?.path.clone(), line))
        };
        words.filter_map(place).collect()
    }
}

#[cfg(test)]
impl Source {
    /// The first of `files` is the main one, and `stack` has lines of that.
    pub fn of(language: &'static Language, files: &[(&str, &str)], stack: &[u32]) -> Self {
        let mut program = Program::of_file(files[0].0, "");
        program.files.extend(files.iter().map(|(path, text)| (path.to_string(), Arc::from(*text))));
        let stack = stack.iter().map(|&line| (program.main.clone(), line)).collect();
        Self { guide: Rc::new(Guide { stack, ..Guide::default() }), ..Self::new(language, program) }
    }

    /// Its main file after all of `edits`.
    pub fn after(&self, edits: &[super::Edit]) -> String {
        super::Edit::apply(edits, &self.program).files[&self.program.main].to_string()
    }
}
