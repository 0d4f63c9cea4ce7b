//! Turns a package into a module of the program, and a module into plain definitions.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::JULIA;
use crate::syntax::{Edit, File, Source, nodes};

/// Each `using` and `import` with the paths of the modules that it names.
fn imports(file: &File) -> Vec<(Node<'_>, Vec<Node<'_>>)> {
    let statements =
        file.nodes().into_iter().filter(|node| ["using_statement", "import_statement"].contains(&node.kind()));
    let path = |item| match Node::kind(&item) {
        "selected_import" | "import_alias" => item.named_child(0),
        _ => Some(item),
    };
    statements.map(|statement| (statement, nodes::children(statement).into_iter().filter_map(path).collect())).collect()
}

fn first_part<'f>(file: &'f File, path: Node<'_>) -> &'f str {
    file.code(path).split('.').next().unwrap_or_default()
}

/// The packages that `file` may load.
pub fn imported(file: &File) -> BTreeSet<String> {
    let paths = imports(file).into_iter().flat_map(|(_, paths)| paths);
    paths.map(|path| first_part(file, path).to_owned()).filter(|name| !name.is_empty()).collect()
}

/// Makes every import of `package` one of the module of that name inside the module `host`.
pub fn imported_from(source: &Source, package: &str, host: &str) -> Vec<Edit> {
    let of_file = |file: &File| {
        let paths =
            imports(file).into_iter().flat_map(|(_, paths)| paths).filter(|&path| first_part(file, path) == package);
        Vec::from_iter(paths.map(|path| Edit::replace(file, path, &format!("{host}.{}", file.code(path)))))
    };
    source.files.iter().flat_map(|file| of_file(file)).collect()
}

/// Adds a first statement to `file`, or to its module if it is a package's.
pub fn with_first_statement(file: &File, is_package: bool, statement: &str) -> Edit {
    let name = file.nodes().into_iter().find_map(|node| node.child_by_field_name("name"));
    match name {
        Some(name) if is_package => {
            Edit::of_range(file, name.end_byte()..name.end_byte(), &format!("\n{statement}"), "")
        }
        _ => Edit::of_range(file, 0..0, &format!("{statement}\n"), ""),
    }
}

/// For each module: its definitions in its place, without its exports, its imports and its name before others.
pub fn dissolved(source: &Source) -> Vec<Edit> {
    let dissolve = |(file, module): (&File, Node<'_>)| {
        let head = module.child_by_field_name("name")?;
        let name = file.code(head);
        if source.program.files.contains_key(&format!("{name}/Project.toml")) {
            return None;
        }
        let end = module.end_byte();
        let mut edits = vec![
            Edit::of_range(file, module.start_byte()..head.end_byte(), "", file.code(module)),
            Edit::of_range(file, end - "end".len()..end, "", ""),
        ];
        let exports = nodes::children(module).into_iter().filter(|child| child.kind() == "export_statement");
        edits.extend(exports.map(|export| Edit::remove(&JULIA, file, export)));
        edits.extend(source.files.iter().flat_map(|file| without_module(file, name)));
        Some(Edit::join(edits))
    };
    source.nodes().filter(|(_, node)| node.kind() == "module_definition").filter_map(dissolve).collect()
}

fn without_module(file: &File, name: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (statement, paths) in imports(file) {
        let is_ours = |path: &&Node<'_>| file.code(**path).split('.').any(|part| part == name);
        match Vec::from_iter(paths.iter().filter(is_ours))[..] {
            [] => {}
            ref ours if ours.len() == paths.len() => edits.push(Edit::remove(&JULIA, file, statement)),
            ref ours => edits.extend(ours.iter().map(|&&path| Edit::remove(&JULIA, file, path))),
        }
    }
    for node in file.nodes().into_iter().filter(|node| node.kind() == "identifier" && file.code(*node) == name) {
        if file.text[node.end_byte()..].starts_with('.')
            && !nodes::ancestors(node)
                .any(|outer| outer.kind().starts_with("using") || outer.kind().starts_with("import"))
        {
            edits.push(Edit::of_range(file, node.start_byte()..node.end_byte() + 1, "", ""));
        }
    }
    edits
}
