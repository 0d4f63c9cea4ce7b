//! Joins a program's files into one.

use tree_sitter::Node;

use super::{JULIA, TOP_LEVEL};
use crate::syntax::{Edit, File, Source, nodes};

fn is_include(file: &File, node: Node<'_>) -> bool {
    node.kind() == "call_expression" && node.named_child(0).is_some_and(|callee| file.code(callee) == "include")
}

/// The path in the program that an `include` names, if it is made of plain strings.
fn target(file: &File, call: Node<'_>) -> Option<String> {
    let written = regex!(r#"^include\((?:joinpath\((?:@__DIR__(?:\(\))?,)?((?:"[^"$]*",?)+)\)|("[^"$]*"))\)$"#);
    let code = String::from_iter(file.code(call).split_whitespace());
    let found = written.captures(&code)?;
    let parts = found.get(1).or(found.get(2))?.as_str().split('"').skip(1).step_by(2).flat_map(|part| part.split('/'));
    let mut path = Vec::from_iter(file.path.split('/'));
    path.pop();
    for part in parts {
        match part {
            ".." => drop(path.pop()?),
            "" | "." => {}
            name => path.push(name),
        }
    }
    Some(path.join("/"))
}

fn calls(file: &File) -> impl Iterator<Item = Node<'_>> {
    let nodes = if file.text.contains("include(") { file.nodes() } else { Vec::new() };
    nodes.into_iter().filter(|&node| is_include(file, node))
}

/// The statement that includes `target` from the file `from`.
pub fn statement(from: &str, target: &str) -> String {
    let (folders, parts) = (Vec::from_iter(from.split('/')), Vec::from_iter(target.split('/')));
    let folders = &folders[..folders.len() - 1];
    let common = folders.iter().zip(&parts).take_while(|(a, b)| a == b).count();
    let path = "../".repeat(folders.len() - common) + &parts[common..].join("/");
    format!("include({})", literal(&path))
}

pub fn literal(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$"))
}

/// Puts each file that is included once, at the top level, in the place of its `include`. One that includes
/// others waits for those.
pub fn inlined(source: &Source) -> Vec<Edit> {
    let all = source
        .files
        .iter()
        .flat_map(|file| calls(file).filter_map(move |call| Some((file, call, target(file, call)?))));
    let all = Vec::from_iter(all);
    let inline = |(file, call, path): &(&std::rc::Rc<File>, Node<'_>, String)| {
        let included = source.file(path)?;
        if included.is_blank() && nodes::has_own_lines(file, *call) {
            return Some(Edit::remove(&JULIA, file, *call));
        }
        let is_alone = all.iter().filter(|(.., other)| other == path).count() == 1;
        let can_move = is_alone && nodes::is_in(*call, &TOP_LEVEL) && calls(included).next().is_none();
        can_move.then(|| Edit::join([Edit::replace(file, *call, included.text.trim()), Edit::empty(included)]))
    };
    all.iter().filter_map(inline).collect()
}

/// Replaces a statement that works out what to include, such as a loop over names, by `include`s of the files below
/// its folder that still hold anything and that no other `include` names.
pub fn made_literal(source: &Source) -> Vec<Edit> {
    let named = Vec::from_iter(source.files.iter().flat_map(|file| calls(file).filter_map(|call| target(file, call))));
    let mut edits = Vec::new();
    for file in &source.files {
        let folder = &file.path[..file.path.rfind('/').map_or(0, |slash| slash + 1)];
        let others = source.files.iter().filter(|other| {
            other.path.starts_with(folder)
                && other.path != file.path
                && !other.is_blank()
                && !named.contains(&other.path)
        });
        let lines = Vec::from_iter(others.map(|other| statement(&file.path, &other.path)));
        for call in calls(file).filter(|&call| target(file, call).is_none()) {
            let whole =
                std::iter::once(call).chain(nodes::ancestors(call)).find(|&outer| nodes::is_in(outer, &TOP_LEVEL));
            edits.extend(whole.map(|whole| Edit::replace(file, whole, &lines.join("\n"))));
        }
    }
    edits
}

/// Empties the files that no other mentions and that no package starts from.
pub fn unused_files(source: &Source) -> Vec<Edit> {
    let is_unused = |file: &&std::rc::Rc<File>| {
        let (package, name) =
            (file.path.split('/').next().unwrap_or_default(), file.path.rsplit('/').next().unwrap_or_default());
        let stem = name.trim_end_matches(".jl");
        let is_entry = file.path == format!("{package}/src/{package}.jl")
            && source.program.files.contains_key(&format!("{package}/Project.toml"));
        let is_mentioned = |other: &std::rc::Rc<File>| {
            other.path != file.path
                && ["\"", "/", ":"].iter().any(|before| other.text.contains(&format!("{before}{stem}")))
        };
        file.path != source.program.main && !file.is_blank() && !is_entry && !source.files.iter().any(is_mentioned)
    };
    source.files.iter().filter(is_unused).map(|file| Edit::empty(file)).collect()
}
