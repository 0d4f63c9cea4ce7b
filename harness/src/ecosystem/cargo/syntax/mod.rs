//! Rust's syntax, as reduction needs it. The baseline must accept every candidate, so bodies give way to stubs
//! before any item goes.

pub mod attributes;
mod definitions;
mod modules;
mod simpler;
#[cfg(test)]
mod tests;

use crate::syntax::Pass::{Barrier, Cleanup, Singly, Together};
use crate::syntax::{Language, Pass, Rewrite, functions, layout, names, statements};

pub static RUST: Language = Language {
    name: "rust",
    has_coverage: false,
    grammar: || tree_sitter_rust::LANGUAGE.into(),
    extension: "rs",
    other_tests: |_| Vec::new(),
    passes: &[
        Together(attributes::comments_and_lints),
        Pass::Rewrite(Rewrite::Inline),
        Together(modules::inlined),
        Together(modules::unused_files),
        Together(modules::separate_imports),
        Together(|source| simpler::stubs(source, false)),
        Cleanup(|source| names::unused(source, &["main"])),
        Cleanup(modules::empty_items),
        Together(names::unused_imports),
        Singly(names::with_uses),
        Together(|source| simpler::stubs(source, true)),
        Together(attributes::all),
        Pass::Rewrite(Rewrite::Detach),
        Together(statements::at_depth::<0>),
        Together(statements::at_depth::<1>),
        Together(statements::at_depth::<2>),
        Together(statements::at_depth::<3>),
        Together(functions::unused_parameters),
        Singly(simpler::without_generics),
        Together(statements::on_stack),
        Barrier,
        Pass::Rewrite(Rewrite::Detach),
        Singly(modules::dissolved),
        Together(simpler::modifiers),
        Singly(|source| statements::replacements(source, simpler::expressions)),
        Singly(statements::list_items),
        Singly(functions::inlined),
        Barrier,
        Together(layout::short_lists),
        Together(layout::indentation),
    ],
    is_prefix: |node| node.kind() == "attribute_item",
    role: definitions::role,
    function: definitions::function,
    call: definitions::call,
};
