//! Julia's syntax, as reduction needs it.

mod definitions;
pub mod includes;
pub mod modules;
mod simpler;
#[cfg(test)]
mod tests;

use tree_sitter::Node;

use crate::syntax::Pass::{Barrier, Cleanup, Singly, Together};
use crate::syntax::{Edit, File, Language, Pass, Rewrite, Source, functions, layout, names, nodes, statements};

pub use definitions::signature;

pub static JULIA: Language = Language {
    name: "julia",
    has_coverage: true,
    grammar: || tree_sitter_julia::LANGUAGE.into(),
    extension: "jl",
    other_tests,
    passes: &[
        Together(other_tests),
        Singly(statements::after_failure),
        Cleanup(includes::unused_files),
        Together(statements::never_run),
        Cleanup(|source| names::unused(source, &["probe", "setup", "__init__"])),
        Together(statements::comments),
        Together(docstrings),
        Together(includes::inlined),
        Together(statements::at_depth::<0>),
        Singly(includes::made_literal),
        Singly(|source| statements::replacements(source, simpler::bodies)),
        Together(statements::at_depth::<1>),
        Together(statements::at_depth::<2>),
        Together(statements::at_depth::<3>),
        Together(statements::on_stack),
        Barrier,
        Pass::Rewrite(Rewrite::Detach),
        Singly(modules::dissolved),
        Singly(names::with_uses),
        Barrier,
        Together(names::unused_imports),
        Together(functions::unused_parameters),
        Singly(functions::inlined),
        Singly(|source| statements::replacements(source, simpler::expressions)),
        Singly(statements::list_items),
        Singly(simpler::inlined_variables),
        Barrier,
        // The less of a package is used, the less of it is left to reduce.
        Pass::Rewrite(Rewrite::Inline),
        Pass::Rewrite(Rewrite::DropOptions),
        Together(|source| statements::replacements(source, simpler::short_forms)),
        Together(layout::short_lists),
        Together(layout::indentation),
    ],
    is_prefix: is_docstring,
    role: definitions::role,
    function: definitions::function,
    call: definitions::call,
};

const TOP_LEVEL: [&str; 2] = ["source_file", "module_definition"];

fn is_docstring(node: Node<'_>) -> bool {
    let is_right_before = |next: Node<'_>| next.start_position().row == node.end_position().row + 1;
    node.kind() == "string_literal"
        && nodes::is_in(node, &TOP_LEVEL)
        && node.next_named_sibling().is_some_and(is_right_before)
}

fn docstrings(source: &Source) -> Vec<Edit> {
    source
        .nodes()
        .filter(|(_, node)| is_docstring(*node))
        .map(|(file, node)| Edit::remove(&JULIA, file, node))
        .collect()
}

/// Without its `@` and its module.
fn macro_name<'f>(node: Node<'_>, file: &'f File) -> Option<&'f str> {
    if node.kind() != "macrocall_expression" {
        return None;
    }
    let name = nodes::children(node).into_iter().find(|child| child.kind() == "macro_identifier")?;
    file.code(name).rsplit(['@', '.']).next()
}

fn macro_arguments(node: Node<'_>) -> Vec<Node<'_>> {
    let list = nodes::children(node).into_iter().find(|child| child.kind().ends_with("argument_list"));
    list.map(nodes::children).unwrap_or_default()
}

/// The tests and test sets that the failure does not lie in. One that includes a file may lead to it.
fn other_tests(source: &Source) -> Vec<Edit> {
    let mut edits = Vec::new();
    if source.guide.stack.is_empty() {
        return edits;
    }
    for file in &source.files {
        let mut done = 0;
        for node in file.nodes() {
            let is_test = macro_name(node, file).is_some_and(|name| name.starts_with("test") || name == "safetestset");
            if is_test
                && node.start_byte() >= done
                && nodes::has_own_lines(file, node)
                && !file.holds(node, &source.guide.stack)
                && !file.code(node).contains("include(")
            {
                edits.push(Edit::remove(&JULIA, file, node));
                done = node.end_byte();
            }
        }
    }
    edits
}
