//! Tells what a piece of Julia defines, and what it calls.

use tree_sitter::Node;

use super::{TOP_LEVEL, macro_arguments, macro_name};
use crate::syntax::{Call, File, Function, Role, nodes};

pub fn role(node: Node<'_>, file: &File) -> Role {
    let definition = |names, about, is_type| Role::Definition { names, about, is_type };
    match node.kind() {
        "module_definition" => return Role::Module,
        "export_statement" | "public_statement" => return Role::Imports,
        "using_statement" | "import_statement"
            if node.named_child(0).is_some_and(|it| it.kind() == "selected_import") =>
        {
            return Role::Imports;
        }
        "identifier" | "macro_identifier" | "operator" | "import_alias" => {
            return imported(node, file).unwrap_or_default();
        }
        _ => {}
    }
    let inner = undecorated(node, file);
    let named =
        |node: Option<Node<'_>>| Vec::from_iter(node.and_then(|node| nodes::names(file, node).into_iter().next()));
    let role = match (inner.kind(), signature(inner)) {
        ("struct_definition" | "abstract_definition" | "primitive_definition", _) => {
            definition(named(inner.named_child(0)), Vec::new(), true)
        }
        (_, Some(call)) => {
            let is_own = call.named_child(0).is_some_and(|callee| callee.kind() == "identifier");
            // A method applies only to values of its types, unless it offers a choice of them.
            let has_choice = file.code(call).contains("Union")
                || file.code(call).contains(['=', ';'])
                || file.code(call).contains("...");
            let about = if has_choice && is_own { Vec::new() } else { nodes::names(file, call) };
            definition(if is_own { named(Some(call)) } else { Vec::new() }, about, false)
        }
        ("function_definition", None) => definition(named(inner.named_child(0)), Vec::new(), false),
        ("assignment", None) if inner.named_child(0).is_some_and(|target| target.kind() == "identifier") => {
            definition(named(Some(inner)), Vec::new(), false)
        }
        _ => return Role::Statement,
    };
    let is_plain_block =
        |outer: Node<'_>| ["if_statement", "else_clause", "compound_statement"].contains(&outer.kind());
    let scope = nodes::ancestors(node).find(|&outer| {
        !is_plain_block(outer) && macro_name(outer, file) != Some("static") && !is_static_list(outer, file)
    });
    if scope.is_some_and(|scope| TOP_LEVEL.contains(&scope.kind())) { role } else { Role::Statement }
}

fn is_static_list(node: Node<'_>, file: &File) -> bool {
    node.kind() == "macro_argument_list" && node.parent().is_some_and(|call| macro_name(call, file) == Some("static"))
}

fn imported(node: Node<'_>, file: &File) -> Option<Role> {
    let list = node.parent()?;
    let may_extend = match list.kind() {
        "export_statement" | "public_statement" => false,
        "selected_import" if node.prev_named_sibling().is_some() => nodes::is_in(list, &["import_statement"]),
        _ => return None,
    };
    Some(Role::Import { name: file.code(node).rsplit([' ', '@']).next()?.to_owned(), may_extend })
}

/// The definition behind `const` and behind macros such as `@inline`.
fn undecorated<'t>(node: Node<'t>, file: &File) -> Node<'t> {
    let inner = match macro_name(node, file) {
        Some(name) if !name.starts_with("test") && name != "eval" => macro_arguments(node).last().copied(),
        _ if node.kind() == "const_statement" => node.named_child(0),
        _ => None,
    };
    inner.map_or(node, |inner| undecorated(inner, file))
}

/// The call that a method's definition begins with.
pub fn signature(node: Node<'_>) -> Option<Node<'_>> {
    if !["function_definition", "macro_definition", "assignment"].contains(&node.kind()) {
        return None;
    }
    let mut heads = std::iter::successors(node.named_child(0), |head| head.named_child(0));
    let head = heads.find(|head| !["signature", "where_expression", "typed_expression"].contains(&head.kind()))?;
    (head.kind() == "call_expression").then_some(head)
}

pub fn is_signature(call: Node<'_>) -> bool {
    nodes::ancestors(call).take(4).any(|outer| signature(outer) == Some(call))
}

/// The statements of a method.
pub fn body(definition: Node<'_>) -> Vec<Node<'_>> {
    let start = if definition.kind() == "assignment" { 2 } else { 1 };
    nodes::children(definition).into_iter().skip(start).collect()
}

/// The value of a body that is one expression.
pub fn only_expression(definition: Node<'_>) -> Option<Node<'_>> {
    match body(definition)[..] {
        [only] if only.kind() == "return_statement" => only.named_child(0),
        [only] => Some(only),
        _ => None,
    }
}

pub fn function<'t>(node: Node<'t>, file: &File) -> Option<Function<'t>> {
    let definition = undecorated(node, file);
    let Call { name, arguments } = parts(signature(definition)?, file)?;
    if nodes::is_in(node, &["macro_argument_list"]) {
        return None;
    }
    let parameter = |node: Node<'t>| {
        let is_nameless = node.kind() == "unary_typed_expression";
        (node, if is_nameless { None } else { nodes::names(file, node).into_iter().next() })
    };
    let expression = if definition.kind() == "macro_definition" { None } else { only_expression(definition) };
    Some(Function { name, parameters: arguments.into_iter().map(parameter).collect(), expression })
}

pub fn call<'t>(node: Node<'t>, file: &File) -> Option<Call<'t>> {
    if node.kind() == "call_expression" && !is_signature(node) { parts(node, file) } else { None }
}

/// With the positional arguments.
fn parts<'t>(call: Node<'t>, file: &File) -> Option<Call<'t>> {
    let list = call.named_child(1)?;
    let positional = Vec::from_iter(list.children(&mut list.walk()).take_while(|child| child.kind() != ";"));
    let arguments = positional
        .into_iter()
        .filter(|child| child.is_named() && !child.is_extra() && child.kind() != "named_argument");
    Some(Call { name: file.code(call.named_child(0)?).rsplit('.').next()?.to_owned(), arguments: arguments.collect() })
}
