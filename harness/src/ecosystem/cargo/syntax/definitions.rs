//! Tells what a piece of Rust defines, and what it calls.

use tree_sitter::Node;

use crate::syntax::{Call, File, Function, Role, nodes};

pub const TYPES: [&str; 5] = ["struct_item", "enum_item", "union_item", "type_item", "trait_item"];

pub fn name<'f>(node: Node<'_>, file: &'f File) -> Option<&'f str> {
    Some(file.code(node.child_by_field_name("name")?))
}

/// The `impl` or the trait that a node is a member of.
fn owner(node: Node<'_>) -> Option<Node<'_>> {
    node.parent()?.parent().filter(|outer| ["impl_item", "trait_item"].contains(&outer.kind()))
}

pub fn role(node: Node<'_>, file: &File) -> Role {
    let about = |about| Role::Definition { names: Vec::new(), about, is_type: false };
    let is_type = TYPES.contains(&node.kind());
    match node.kind() {
        "mod_item" => return Role::Module,
        "use_declaration" => {
            return imported(node, file).map_or(Role::Statement, |name| Role::Import { name, may_extend: false });
        }
        "impl_item" => {
            let head = ["trait", "type"].into_iter().filter_map(|field| node.child_by_field_name(field));
            return about(head.flat_map(|part| nodes::names(file, part)).collect());
        }
        "function_item"
        | "function_signature_item"
        | "const_item"
        | "static_item"
        | "macro_definition"
        | "associated_type" => {}
        "macro_invocation" | "expression_statement" if nodes::is_in(node, &["source_file", "declaration_list"]) => {
            let may_define = regex!(r"\b(?:struct|enum|fn|type|trait|const|static|mod)\b").is_match(file.code(node));
            return if may_define { Role::Statement } else { about(nodes::names(file, node)) };
        }
        _ if is_type => {}
        kind if kind.ends_with("_expression") && nodes::is_in(node, &["block"]) && nodes::has_own_lines(file, node) => {
            return Role::Part { name: None };
        }
        "parameter" | "macro_rule" | "where_clause" | "where_predicate" | "declaration_list"
            if nodes::has_own_lines(file, node) =>
        {
            return Role::Part { name: None };
        }
        _ => return Role::Statement,
    }
    let mut names = Vec::from_iter(name(node, file));
    match owner(node) {
        Some(owner) if owner.child_by_field_name("trait").is_some() => {
            return Role::Part { name: names.pop().map(String::from) };
        }
        Some(owner) => names.extend(name(owner, file)),
        None if node.kind() == "trait_item" => {
            let members = node.child_by_field_name("body").map(nodes::children).unwrap_or_default();
            names.extend(members.into_iter().filter_map(|member| name(member, file)));
        }
        None => {}
    }
    Role::Definition { names: names.into_iter().map(String::from).collect(), about: Vec::new(), is_type }
}

/// The name that a `use` of one thing brings in.
pub fn imported(declaration: Node<'_>, file: &File) -> Option<String> {
    let path = declaration.child_by_field_name("argument")?;
    let is_single = ["identifier", "scoped_identifier", "use_as_clause"].contains(&path.kind());
    if is_single { file.code(path).rsplit([':', ' ']).next().map(String::from) } else { None }
}

/// Whether a `use` takes from the standard library.
pub fn is_of_std(declaration: Node<'_>, file: &File) -> bool {
    let path = declaration.child_by_field_name("argument").map(|path| nodes::names(file, path)).unwrap_or_default();
    path.first().is_some_and(|first| ["std", "core", "alloc"].contains(&first.as_str()))
}

pub fn function<'t>(node: Node<'t>, file: &File) -> Option<Function<'t>> {
    if node.kind() != "function_item" || owner(node).is_some_and(|owner| owner.child_by_field_name("trait").is_some()) {
        return None;
    }
    let parameters =
        nodes::children(node.child_by_field_name("parameters")?).into_iter().filter(|one| one.kind() == "parameter");
    let named =
        |parameter: Node<'t>| (parameter, parameter.child_by_field_name("pattern").map(|it| file.code(it).to_owned()));
    let expression = match nodes::children(node.child_by_field_name("body")?)[..] {
        [only] if !file.code(only).ends_with(';') => Some(only),
        _ => None,
    };
    Some(Function { name: name(node, file)?.to_owned(), parameters: parameters.map(named).collect(), expression })
}

pub fn call<'t>(node: Node<'t>, file: &File) -> Option<Call<'t>> {
    if node.kind() != "call_expression" {
        return None;
    }
    let callee = node.child_by_field_name("function")?;
    let callee = if callee.kind() == "generic_function" { callee.child_by_field_name("function")? } else { callee };
    let name = file.code(callee).rsplit([':', '.']).next()?.to_owned();
    Some(Call { name, arguments: nodes::children(node.child_by_field_name("arguments")?) })
}
