//! Pure: the ways to make source code smaller along its syntax tree.
//!
//! An ecosystem describes its [`Language`], and lists the [`Pass`]es in which it is reduced. The edits that any
//! language allows are here. None needs to be right, since each is tried on the compilers.

mod edit;
pub mod functions;
pub mod layout;
pub mod names;
pub mod nodes;
mod source;
pub mod statements;

use tree_sitter::Node;

pub use edit::{Edit, Identity};
pub use source::{File, Guide, Source, lines_of};

/// What the edits need to know of a language.
pub struct Language {
    /// The name under which code blocks are highlighted.
    pub name: &'static str,
    pub grammar: fn() -> tree_sitter::Language,
    /// Of its files' names.
    pub extension: &'static str,
    /// Whether a run can count the lines that it executes.
    pub has_coverage: bool,
    /// Removes the tests that a failure does not lie in.
    pub other_tests: fn(&Source) -> Vec<Edit>,
    /// In the order in which they are tried, round after round.
    pub passes: &'static [Pass],
    /// Whether a node belongs to the one after it, as an attribute does.
    pub is_prefix: fn(Node<'_>) -> bool,
    pub role: fn(Node<'_>, &File) -> Role,
    pub function: for<'t> fn(Node<'t>, &File) -> Option<Function<'t>>,
    pub call: for<'t> fn(Node<'t>, &File) -> Option<Call<'t>>,
}

/// What a statement is to the names of a program.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It does something, and so is needed.
    #[default]
    Statement,
    /// What it is in cannot do without it, unless the `name` that it defines goes everywhere.
    Part { name: Option<String> },
    /// It only holds other definitions.
    Module,
    /// It is needed if one of its `names` is used, or if it has none, and if all the program's types in `about` are.
    Definition { names: Vec<String>, about: Vec<String>, is_type: bool },
    /// It brings in or passes on a name, which is no use of that name. Definitions of a name that it `may_extend`
    /// add to a function that other code calls.
    Import { name: String, may_extend: bool },
    /// A list of imports, which goes with the last of them.
    Imports,
}

/// A function's definition.
pub struct Function<'t> {
    pub name: String,
    /// Each with its name, if that is a plain one.
    pub parameters: Vec<(Node<'t>, Option<String>)>,
    /// Its body, if that is one expression.
    pub expression: Option<Node<'t>>,
}

/// A call of a function by its name.
pub struct Call<'t> {
    pub name: String,
    pub arguments: Vec<Node<'t>>,
}

/// One kind of edit, and how its edits are tried.
#[derive(Clone, Copy)]
pub enum Pass {
    /// All at once, and then in ever smaller groups from the end.
    Together(fn(&Source) -> Vec<Edit>),
    /// The same, and all at once after each change, since other edits leave work for it.
    Cleanup(fn(&Source) -> Vec<Edit>),
    /// One at a time, in their order.
    Singly(fn(&Source) -> Vec<Edit>),
    /// The ecosystem's changes to a whole program.
    Rewrite(Rewrite),
    /// The passes after it begin only once those before it have nothing left to remove.
    Barrier,
}

/// The changes to a whole program that an ecosystem may offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rewrite {
    /// To do without the packages' other files.
    Detach,
    /// To take in a dependency's source, which can then be reduced too.
    Inline,
    /// To do without the options of tests.
    DropOptions,
}
