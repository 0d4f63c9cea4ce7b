//! The simpler code that can stand in the place of a piece of Julia.

use std::collections::HashMap;

use tree_sitter::Node;

use super::definitions::{body, is_signature, only_expression, signature};
use super::{JULIA, macro_arguments, macro_name};
use crate::syntax::functions::enclosed;
use crate::syntax::{Edit, File, Source, nodes};

/// Shorter expressions are not worth a run to replace with a constant.
const LEAST_TO_REPLACE: usize = 8;
const LONGEST_SHORT_FORM: usize = 92;

/// A block's statements without the block.
pub fn bodies(node: Node<'_>, file: &File) -> Vec<String> {
    let parts = nodes::children(node);
    let is_clause = |part: &Node<'_>| part.kind().ends_with("_clause");
    let statements = |parts: &[Node<'_>]| {
        let end = parts.iter().position(is_clause).unwrap_or(parts.len());
        nodes::span(file, &parts[..end]).to_owned()
    };
    let found = match node.kind() {
        "compound_statement" if !nodes::is_in(node, &["macro_argument_list"]) => vec![statements(&parts)],
        "try_statement" => vec![statements(&parts)],
        "while_statement" => vec![statements(parts.get(1..).unwrap_or_default())],
        "if_statement" => {
            let branch = |node: Node<'_>| {
                statements(nodes::children(node).get(usize::from(node.kind() != "else_clause")..).unwrap_or_default())
            };
            std::iter::once(node).chain(parts.iter().copied().filter(is_clause)).map(branch).collect()
        }
        "let_statement" | "for_statement" => {
            let bindings = parts.iter().take_while(|part| part.kind().ends_with("_binding"));
            let assignments = Vec::from_iter(bindings.map(|&binding| match nodes::children(binding)[..] {
                [name, _, values] if binding.kind() == "for_binding" => {
                    format!("{} = first({})\n", file.code(name), file.code(values))
                }
                _ => format!("{}\n", file.code(binding)),
            }));
            vec![assignments.concat() + &statements(&parts[assignments.len()..])]
        }
        "call_expression" => {
            let block = parts.last().filter(|last| last.kind() == "do_clause").map(|block| nodes::children(*block));
            block
                .iter()
                .map(|inner| {
                    statements(
                        inner
                            .get(usize::from(inner.first().is_some_and(|it| it.kind() == "argument_list"))..)
                            .unwrap_or_default(),
                    )
                })
                .collect()
        }
        "macrocall_expression" => match macro_arguments(node).last() {
            Some(&last) if last.kind() == "compound_statement" => vec![statements(&nodes::children(last))],
            Some(&last) if last.kind().ends_with("_statement") => vec![file.code(last).to_owned()],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    found.into_iter().filter(|text| !text.is_empty()).collect()
}

/// One of an expression's parts, or else a constant.
pub fn expressions(node: Node<'_>, file: &File) -> Vec<String> {
    let parts = Vec::from_iter(nodes::children(node).into_iter().filter(|part| part.kind() != "operator"));
    let is_declaration =
        || nodes::ancestors(node).any(|outer| outer.kind() == "call_expression" && is_signature(outer));
    let kept = match node.kind() {
        "macrocall_expression" if macro_name(node, file) != Some("ccall") => {
            macro_arguments(node).into_iter().take(2).collect()
        }
        "call_expression" if !is_signature(node) => node.named_child(1).map(nodes::children).unwrap_or_default(),
        "binary_expression" if nodes::is_in(node, &["type_head"]) => parts[..1].to_vec(),
        "binary_expression"
        | "unary_expression"
        | "parenthesized_expression"
        | "return_statement"
        | "const_statement"
        | "global_statement"
        | "local_statement" => parts.clone(),
        "ternary_expression" => parts.get(1..).unwrap_or_default().to_vec(),
        "typed_expression" | "where_expression" | "parametrized_type_expression" => {
            parts.iter().copied().take(1).collect()
        }
        "assignment" if signature(node).is_none() => parts.last().copied().into_iter().collect(),
        "function_definition" if signature(node).is_some() && !nodes::is_in(node, &super::TOP_LEVEL) => {
            return vec![nodes::span(file, &body(node)).to_owned()];
        }
        _ => Vec::new(),
    };
    let is_value = |part: &Node<'_>| {
        !part.kind().ends_with("_literal") && !["named_argument", "splat_expression"].contains(&part.kind())
    };
    let mut texts = Vec::from_iter(kept.into_iter().filter(is_value).map(|part| file.code(part).to_owned()));
    let is_last = node.next_named_sibling().is_none();
    let is_used = nodes::is_in(node, &["argument_list", "tuple_expression"])
        || is_last && nodes::is_in(node, &["assignment", "return_statement", "named_argument"]);
    if is_used && node.byte_range().len() >= LEAST_TO_REPLACE && node.kind() != "named_argument" && !is_declaration() {
        texts.splice(0..0, ["nothing", "1"].map(String::from));
    }
    if node.kind() == "struct_definition" {
        texts.extend(file.code(node).strip_prefix("mutable ").map(String::from));
    }
    texts
}

/// Puts the value of a variable in the place of its only use.
pub fn inlined_variables(source: &Source) -> Vec<Edit> {
    let mut uses = HashMap::<&str, Vec<_>>::new();
    source
        .nodes()
        .filter(|(_, node)| nodes::is_name(*node))
        .for_each(|(file, name)| uses.entry(file.code(name)).or_default().push((file, name)));
    let inline = |(file, node): (&File, Node<'_>)| {
        let [target, _, value] = nodes::children(node)[..] else { return None };
        let [(_, first), (other, used)] = uses.get(file.code(target))?[..] else { return None };
        let is_plain = first == target && nodes::has_own_lines(file, node) && !file.code(value).contains('\n');
        is_plain.then(|| {
            Edit::join([
                Edit::remove(&JULIA, file, node),
                Edit::replace(other, used, &enclosed(file.code(value), used)),
            ])
        })
    };
    source.nodes().filter(|(_, node)| node.kind() == "assignment").filter_map(inline).collect()
}

/// The same definition on one line.
pub fn short_forms(node: Node<'_>, file: &File) -> Vec<String> {
    let parts = nodes::children(node);
    let line = match (node.kind(), &parts[..], only_expression(node)) {
        ("function_definition", [head, _], Some(value)) if !value.kind().ends_with("_statement") => {
            format!("{} = {}", file.code(*head), file.code(value))
        }
        ("struct_definition" | "function_definition" | "macro_definition", [head], _) => {
            format!("{} end", &file.text[node.start_byte()..head.end_byte()])
        }
        _ => return Vec::new(),
    };
    let is_shorter = file.code(node).contains('\n') && !line.contains('\n');
    if is_shorter && line.len() <= LONGEST_SHORT_FORM { vec![line] } else { Vec::new() }
}
