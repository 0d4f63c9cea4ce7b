//! Joins a crate's files into one, and then its modules.

use std::collections::HashSet;

use tree_sitter::Node;

use super::definitions::{imported, is_of_std, name};
use crate::syntax::{Edit, File, Role, Source, nodes, statements};

/// Each `mod name;` of `file`, with the file that holds the module.
fn declared<'s>(source: &'s Source, file: &'s File) -> Vec<(Node<'s>, &'s File)> {
    let stem = file.path.trim_end_matches(".rs");
    let owns_folder = file.path == source.program.main || stem.ends_with("/mod");
    let folder = if owns_folder { &stem[..stem.rfind('/').map_or(0, |slash| slash + 1)] } else { &format!("{stem}/") };
    let find = |node: Node<'s>| {
        let around = std::iter::once(node).chain(nodes::ancestors(node)).filter(|outer| outer.kind() == "mod_item");
        let mut parts =
            Vec::from_iter(around.filter_map(|module| name(module, file)).map(|name| name.trim_start_matches("r#")));
        parts.reverse();
        let path = format!("{folder}{}", parts.join("/"));
        Some((node, &**source.file(&format!("{path}.rs")).or(source.file(&format!("{path}/mod.rs")))?))
    };
    let modules =
        file.nodes().into_iter().filter(|node| node.kind() == "mod_item" && node.child_by_field_name("body").is_none());
    modules.filter_map(find).collect()
}

/// The text of `file` with all its modules in it. Their files are added to `used`.
fn expanded<'s>(source: &'s Source, file: &'s File, used: &mut Vec<&'s File>) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for (node, inner) in declared(source, file) {
        used.push(inner);
        let body = expanded(source, inner, used);
        text.extend([&file.text[done..node.end_byte() - 1], " {\n", body.trim(), "\n}"]);
        done = node.end_byte();
    }
    text + &file.text[done..]
}

pub fn inlined(source: &Source) -> Vec<Edit> {
    let (Some(main), mut used) = (source.file(&source.program.main), Vec::new()) else { return Vec::new() };
    let text = expanded(source, main, &mut used);
    if used.is_empty() {
        return Vec::new();
    }
    vec![Edit::join(used.into_iter().map(Edit::empty).chain([Edit::of_range(main, 0..main.text.len(), &text, "")]))]
}

/// Empties the files that are no module of the main one.
pub fn unused_files(source: &Source) -> Vec<Edit> {
    let mut used = Vec::from_iter(source.file(&source.program.main).map(|main| &**main));
    if let Some(&main) = used.first() {
        expanded(source, main, &mut used);
    }
    let unused =
        source.files.iter().filter(|file| !file.is_blank() && used.iter().all(|other| other.path != file.path));
    unused.map(|file| Edit::empty(file)).collect()
}

/// The modules and the inherent `impl`s that hold nothing.
pub fn empty_items(source: &Source) -> Vec<Edit> {
    fn is_empty(node: Node<'_>) -> bool {
        let is_holder =
            node.kind() == "mod_item" || node.kind() == "impl_item" && node.child_by_field_name("trait").is_none();
        is_holder
            && node.child_by_field_name("body").is_some_and(|body| nodes::children(body).into_iter().all(is_empty))
    }
    let empty = Vec::from_iter(source.nodes().filter(|(_, node)| is_empty(*node)));
    let gone = HashSet::<&str>::from_iter(empty.iter().filter_map(|(file, node)| name(*node, file)));
    let others = source.nodes().filter(|(_, node)| node.kind() == "mod_item" && !is_empty(*node));
    let gone = &gone - &others.filter_map(|(file, node)| name(node, file)).collect();
    let imports = source.nodes().filter(|(file, node)| {
        let path = node.child_by_field_name("argument").map(|path| nodes::names(file, path)).unwrap_or_default();
        node.kind() == "use_declaration"
            && !is_of_std(*node, file)
            && path.last().is_some_and(|last| gone.contains(last.as_str()))
    });
    empty.iter().copied().chain(imports).map(|(file, node)| Edit::remove(source.language, file, node)).collect()
}

/// Gives each name of a `use` a declaration of its own.
pub fn separate_imports(source: &Source) -> Vec<Edit> {
    fn paths(file: &File, node: Node<'_>, prefix: &str) -> Vec<String> {
        match (node.kind(), node.child_by_field_name("list")) {
            ("use_list", _) => nodes::children(node).into_iter().flat_map(|item| paths(file, item, prefix)).collect(),
            (_, Some(list)) => {
                paths(file, list, &format!("{prefix}{}", &file.text[node.start_byte()..list.start_byte()]))
            }
            ("self", _) => vec![prefix.trim_end_matches(':').to_owned()],
            _ => vec![format!("{prefix}{}", file.code(node))],
        }
    }
    let separate = |(file, node): (&File, Node<'_>)| {
        let argument = node.child_by_field_name("argument").filter(|argument| argument.kind().ends_with("use_list"))?;
        let extent = nodes::extent(source.language, file, node);
        let head = &file.text[extent.start..argument.start_byte()];
        let lines = paths(file, argument, "").into_iter().map(|path| format!("{head}{path};\n"));
        Some(Edit::of_range(file, extent, &String::from_iter(lines), ""))
    };
    source.nodes().filter_map(separate).collect()
}

/// All items at the top of their file, with no path to any of them.
pub fn dissolved(source: &Source) -> Vec<Edit> {
    let all = statements::all(source);
    let modules = Vec::from_iter(all.iter().filter(|one| one.role == Role::Module));
    let mut own_paths = HashSet::from(["crate", "super", "self"]);
    own_paths.extend(modules.iter().filter_map(|module| name(module.node, module.file)));
    let mut edits = Vec::new();
    for (module, body) in modules.iter().filter_map(|module| Some((module, module.node.child_by_field_name("body")?))) {
        let start = nodes::extent(source.language, module.file, module.node).start;
        edits.push(Edit::of_range(module.file, start..body.start_byte() + 1, "", module.file.code(body)));
        edits.push(Edit::of_range(module.file, body.end_byte() - 1..body.end_byte(), "", ""));
    }
    let mut seen = HashSet::new();
    for (file, node) in source.nodes() {
        let parts = || file.code(node).split_inclusive("::");
        let own = parts().take_while(|part| part.strip_suffix("::").is_some_and(|part| own_paths.contains(part)));
        if let ("use_declaration", Some(path)) = (node.kind(), node.child_by_field_name("argument")) {
            let is_own = file.code(path).split("::").next().is_some_and(|first| own_paths.contains(first));
            let is_renamed = path.kind() == "use_as_clause";
            if is_own && !is_renamed || !seen.insert(imported(node, file).unwrap_or_else(|| file.code(path).to_owned()))
            {
                edits.push(Edit::remove(source.language, file, node));
            }
        } else if node.kind().starts_with("scoped_")
            && !nodes::is_in(node, &["scoped_identifier", "scoped_type_identifier"])
        {
            let length: usize = own.map(str::len).sum();
            edits.extend(
                (length > 0).then(|| Edit::of_range(file, node.start_byte()..node.start_byte() + length, "", "")),
            );
        } else if node.kind() == "visibility_modifier" {
            edits.push(Edit::of_range(file, node.start_byte()..node.end_byte() + 1, "", ""));
        }
    }
    if modules.is_empty() { Vec::new() } else { vec![Edit::join(edits)] }
}
