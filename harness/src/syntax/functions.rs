//! Changes a function together with its calls.

use std::collections::HashMap;

use tree_sitter::Node;

use super::{Call, Edit, File, Function, Source, nodes};

/// A function with the calls of its name.
struct Called<'s> {
    file: &'s File,
    node: Node<'s>,
    function: Function<'s>,
    calls: Vec<(&'s File, Node<'s>, Vec<Node<'s>>)>,
}

/// The name of the innermost one around `node`.
fn module<'f>(file: &'f File, node: Node<'_>) -> Option<&'f str> {
    nodes::ancestors(node).find_map(|outer| outer.child_by_field_name("name")).map(|name| file.code(name))
}

fn functions(source: &Source) -> Vec<Called<'_>> {
    let (mut found, mut calls) = (Vec::new(), HashMap::<String, Vec<_>>::new());
    for (file, node) in source.nodes() {
        if let Some(function) = (source.language.function)(node, file) {
            found.push(Called { file, node, function, calls: Vec::new() });
        } else if let Some(Call { name, arguments }) = (source.language.call)(node, file) {
            calls.entry(name).or_default().push((file, node, arguments));
        }
    }
    let modules = Vec::from_iter(found.iter().map(|one| (one.function.name.clone(), module(one.file, one.node))));
    for called in &mut found {
        let (name, own) = (&called.function.name, module(called.file, called.node));
        let is_anothers = |(file, call, _): &(&File, Node<'_>, _)| {
            let callee = call.named_child(0).map(|callee| nodes::names(file, callee)).unwrap_or_default();
            let before =
                callee.iter().position(|part| part == name).and_then(|place| callee.get(place.checked_sub(1)?));
            before.is_some_and(|before| Some(before.as_str()) != own && modules.contains(&(name.clone(), Some(before))))
        };
        let all = calls.get(name).into_iter().flatten().filter(|call| !is_anothers(call));
        called.calls = all.filter(|call| call.2.len() == called.function.parameters.len()).cloned().collect();
    }
    found
}

/// Each parameter that its function does not use, with the arguments that are given for it.
pub fn unused_parameters(source: &Source) -> Vec<Edit> {
    let mut edits = Vec::new();
    for Called { file, node, function, calls } in functions(source) {
        let names = nodes::names(file, node);
        for (place, (parameter, name)) in function.parameters.iter().enumerate() {
            if names.iter().filter(|other| Some(*other) == name.as_ref()).count() <= 1 {
                let arguments = calls.iter().map(|(file, _, arguments)| (*file, arguments[place]));
                let all = arguments.chain([(file, *parameter)]);
                edits.push(Edit::join(all.map(|(file, node)| Edit::remove(source.language, file, node))));
            }
        }
    }
    edits
}

/// Puts the body of a function in the place of its only call, if that body is one expression.
pub fn inlined(source: &Source) -> Vec<Edit> {
    let inline = |Called { file, node, function, calls }: Called<'_>| {
        let ([(caller, call, arguments)], body) = (&calls[..], function.expression?) else { return None };
        if caller.path == file.path && node.byte_range().contains(&call.start_byte()) {
            return None;
        }
        let (mut text, mut done) = (String::new(), body.start_byte());
        for name in nodes::below(body).into_iter().filter(|&inner| nodes::is_name(inner)) {
            let place = function.parameters.iter().position(|(_, own)| own.as_deref() == Some(file.code(name)));
            let is_field = file.text[..name.start_byte()].ends_with('.');
            if let (Some(place), false) = (place, is_field) {
                text.extend([&file.text[done..name.start_byte()], &enclosed(caller.code(arguments[place]), name)]);
                done = name.end_byte();
            }
        }
        text.push_str(&file.text[done..body.end_byte()]);
        Some(Edit::join([
            Edit::replace(caller, *call, &enclosed(&text, *call)),
            Edit::remove(source.language, file, node),
        ]))
    };
    functions(source).into_iter().filter_map(inline).collect()
}

/// `code` as it can stand in the place of `node`: in parentheses, where an operator might tear it apart.
pub fn enclosed(code: &str, node: Node<'_>) -> String {
    let binds = ["binary", "unary", "field", "range", "typed"];
    let is_operand = node.parent().is_some_and(|parent| binds.iter().any(|kind| parent.kind().starts_with(kind)));
    if is_operand && code.contains(' ') { format!("({code})") } else { code.to_owned() }
}
