//! The simpler code that can stand in the place of a piece of Rust.

use tree_sitter::Node;

use super::definitions::{TYPES, imported, is_of_std, name};
use crate::syntax::{Edit, File, Source, nodes};

/// It has any type.
const STUB: &str = "unimplemented!()";
/// For `impl Iterator`, whose type a stub would leave open.
const NO_ITEMS: &str = "core::iter::empty()";

/// Replaces the bodies of the functions that are not on the stack. Those are `risky` whose bodies may be needed
/// while compiling: the constant ones, and those that return an `impl Trait`.
pub fn stubs(source: &Source, risky: bool) -> Vec<Edit> {
    let stub = |(file, node): (&File, Node<'_>)| {
        let body = node.child_by_field_name("body")?;
        let result = node.child_by_field_name("return_type").map_or("", |result| file.code(result));
        let is_constant =
            regex!(r"\bconst (?:unsafe )?fn\b").is_match(&file.text[node.start_byte()..body.start_byte()]);
        let stub = if result.starts_with("impl Iterator") { NO_ITEMS } else { STUB };
        let is_done = file.code(body).trim_matches(['{', '}']).trim() == stub || nodes::children(body).is_empty();
        let is_wanted =
            risky == (is_constant || result.contains("impl ")) && !is_done && !file.holds(node, &source.guide.stack);
        is_wanted.then(|| Edit::replace(file, body, &format!("{{ {stub} }}")))
    };
    source.nodes().filter(|(_, node)| node.kind() == "function_item").filter_map(stub).collect()
}

/// Takes the parameters from a generic type or function, and the arguments from all its uses.
pub fn without_generics(source: &Source) -> Vec<Edit> {
    let uses = source.nodes().filter_map(|(file, node)| {
        let (head, arguments) = (node.named_child(0)?, node.child_by_field_name("type_arguments")?);
        Some((
            file.code(head).rsplit([':', '.']).next()?,
            Edit::of_range(file, head.end_byte()..arguments.end_byte(), "", ""),
        ))
    });
    let uses = Vec::from_iter(uses);
    let plain = |(file, item): (&File, Node<'_>)| {
        let parameters = item.child_by_field_name("type_parameters")?;
        let own = nodes::names(file, parameters);
        let mut edits = vec![Edit::replace(file, parameters, "")];
        for inner in nodes::below(item).into_iter().filter(|inner| inner.start_byte() >= parameters.end_byte()) {
            let is_own = own.iter().any(|name| name == file.code(inner).trim_start_matches('\''));
            edits.extend(match inner.kind() {
                "where_clause" => Some(Edit::replace(file, inner, "")),
                "lifetime" if is_own => Some(Edit::replace(file, inner, "'static")),
                "type_identifier" if is_own => Some(Edit::replace(file, inner, "()")),
                _ => None,
            });
        }
        edits.extend(uses.iter().filter(|(used, _)| Some(*used) == name(item, file)).map(|(_, edit)| edit.clone()));
        Some(Edit::join(edits))
    };
    let is_generic =
        |node: Node<'_>| TYPES.contains(&node.kind()) || ["function_item", "impl_item"].contains(&node.kind());
    source.nodes().filter(|(_, node)| is_generic(*node)).filter_map(plain).collect()
}

/// `pub`, `const` and the like.
pub fn modifiers(source: &Source) -> Vec<Edit> {
    let found = source
        .nodes()
        .filter(|(_, node)| ["visibility_modifier", "function_modifiers", "mutable_specifier"].contains(&node.kind()));
    let removal = |(file, node): (&File, Node<'_>)| {
        let rest = &file.text[node.end_byte()..];
        let line = rest.lines().next().unwrap_or_default();
        Edit::of_range(file, node.start_byte()..node.end_byte() + rest.len() - rest.trim_start().len(), "", line)
    };
    found.map(removal).collect()
}

/// One of an expression's or a type's parts, or else a stub. What another crate defines gives way to an empty definition.
pub fn expressions(node: Node<'_>, file: &File) -> Vec<String> {
    let (parts, field) = (nodes::children(node), |name| node.child_by_field_name(name));
    let code = |nodes: Vec<Node<'_>>| Vec::from_iter(nodes.into_iter().map(|node| file.code(node).to_owned()));
    let mut texts = match node.kind() {
        "use_declaration" => match imported(node, file) {
            Some(name) if name.starts_with(char::is_uppercase) && !is_of_std(node, file) => {
                vec![format!("trait {name} {{}}"), format!("trait {name}: Copy {{}}"), format!("struct {name};")]
            }
            _ => Vec::new(),
        },
        "where_clause" | "trait_bounds" => vec![String::new()],
        "field_declaration_list" | "ordered_field_declaration_list" if nodes::is_in(node, &["enum_variant"]) => {
            vec![String::new()]
        }
        "struct_item" if field("body").is_some() => {
            Vec::from_iter(field("name").map(|name| format!("{};", &file.text[node.start_byte()..name.end_byte()])))
        }
        "enum_item" => Vec::from_iter(name(node, file).map(|name| format!("struct {name};"))),
        "call_expression" => {
            let receiver = field("function").and_then(|callee| callee.child_by_field_name("value"));
            code(receiver.into_iter().chain(field("arguments").into_iter().flat_map(nodes::children)).collect())
        }
        "try_expression"
        | "parenthesized_expression"
        | "reference_expression"
        | "unary_expression"
        | "binary_expression"
        | "return_expression"
        | "unsafe_block"
        | "await_expression" => code(parts),
        "type_cast_expression" | "generic_function" => code(parts.into_iter().take(1).collect()),
        "if_expression" | "for_expression" | "while_expression" | "loop_expression" => {
            code(["consequence", "body"].into_iter().filter_map(field).collect())
        }
        "match_expression" => {
            let arms = field("body").into_iter().flat_map(nodes::children);
            code(arms.filter_map(|arm| arm.child_by_field_name("value")).collect())
        }
        "block" if parts.len() == 1 && !nodes::is_in(node, &["function_item"]) => code(parts),
        "generic_type"
        | "reference_type"
        | "array_type"
        | "tuple_type"
        | "scoped_type_identifier"
        | "type_identifier" => {
            let is_used = nodes::is_in(
                node,
                &["type_arguments", "parameter", "field_declaration", "ordered_field_declaration_list", "type_binding"],
            );
            if is_used && node.next_sibling().is_none_or(|next| next.kind() != "=") {
                vec!["()".to_owned()]
            } else {
                Vec::new()
            }
        }
        _ => Vec::new(),
    };
    let is_value = nodes::is_in(
        node,
        &["arguments", "let_declaration", "closure_expression", "match_arm", "field_initializer", "block"],
    );
    if is_value
        && node.kind().ends_with("_expression")
        && node.byte_range().len() > STUB.len()
        && file.code(node) != NO_ITEMS
    {
        texts.insert(0, STUB.to_owned());
    }
    texts
}
