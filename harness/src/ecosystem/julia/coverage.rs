//! Which lines a package's tests ran, from the trace files of Julia's processes.

use std::collections::BTreeSet;
use std::path::Path;

use tree_sitter::Node;

use super::package::Package;
use super::syntax::{JULIA, signature};
use super::version::Version;
use crate::model::LineCounts;
use crate::syntax::File;

/// Where a container has the trace files, and that folder's name among the outputs.
pub const TRACES: &str = "/pkgeval/coverage";
pub const OUTPUT: &str = "coverage";

/// Child processes inherit these, and each writes a file of its own.
pub fn arguments(folder: &str, julia: Version) -> [String; 2] {
    let scope = if julia >= Version::new(1, 8, 0) { format!("@{folder}") } else { "user".to_owned() };
    [format!("--code-coverage={scope}"), format!("--code-coverage={TRACES}/%p.info")]
}

/// For the files below `folder`, as the container had it.
pub fn of_folder(folder: &str, traces: impl Iterator<Item = String>) -> LineCounts {
    let mut counts = LineCounts::new();
    for trace in traces {
        let mut file = None;
        for line in trace.lines() {
            if let Some(path) = line.strip_prefix("SF:") {
                let name = Path::new(path).strip_prefix(folder).ok().and_then(Path::to_str);
                file = name.map(|name| counts.entry(name.to_owned()).or_default());
            } else if let Some((file, (line, count))) =
                file.as_mut().zip(line.strip_prefix("DA:").and_then(|rest| rest.split_once(',')))
                && let (Ok(line), Ok(count)) = (line.parse(), count.parse::<u64>())
            {
                let sum: &mut u64 = file.entry(line).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }
    counts
}

/// For the files in the package's `src` and `ext`.
pub fn read(package: &Package, traces: impl Iterator<Item = String>) -> LineCounts {
    let mut counts = LineCounts::new();
    let sources = ["src", "ext"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(package.folder.join(folder)).follow_root_links(false));
    for file in
        sources.flatten().filter(|file| file.file_type().is_file() && file.path().extension() == Some("jl".as_ref()))
    {
        counts.extend(
            file.path()
                .strip_prefix(&package.folder)
                .ok()
                .and_then(Path::to_str)
                .map(|name| (name.to_owned(), Default::default())),
        );
    }
    let names = BTreeSet::from_iter(counts.keys().cloned());
    counts.extend(of_folder(&package.path, traces).into_iter().filter(|(name, _)| names.contains(name)));
    for (name, counts) in &mut counts {
        let text = std::fs::read_to_string(package.folder.join(name)).unwrap_or_default();
        for body in function_bodies(&text) {
            if !body.iter().any(|line| counts.contains_key(line)) {
                counts.extend(body.into_iter().map(|line| (line, 0)));
            }
        }
    }
    counts.retain(|_, counts| !counts.is_empty());
    counts
}

/// Julia lists only the lines of what it compiled. So that a function which was never called counts
/// too, this gives the lines on which each function's statements begin.
fn function_bodies(text: &str) -> Vec<Vec<u32>> {
    let tree = File::parse(&JULIA, "", text.into()).tree;
    let (mut bodies, mut pending) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "function_definition" | "macro_definition" if node.named_child_count() > 1 => bodies.push(statements(node)),
            "assignment" if signature(node).is_some() => bodies.push(statements(node)),
            "quote_statement" | "quote_expression" => {}
            _ => pending.extend(node.named_children(&mut node.walk())),
        }
    }
    bodies
}

/// With the function's first line, as Julia has it.
fn statements(function: Node<'_>) -> Vec<u32> {
    let (mut lines, mut pending) = (Vec::new(), vec![function]);
    while let Some(node) = pending.pop() {
        let kind = node.kind();
        if !kind.ends_with("comment") && !["else_clause", "catch_clause", "finally_clause"].contains(&kind) {
            lines.push(node.start_position().row as u32 + 1);
        }
        if kind.ends_with("_definition")
            || kind.ends_with("_clause")
            || (kind.ends_with("_statement") && kind != "quote_statement")
        {
            pending.extend(node.named_children(&mut node.walk()));
        }
    }
    lines.sort_unstable();
    lines.dedup();
    lines
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_has_the_lines_of_its_statements() {
        let text = "module M\nfunction f(x)\n    # why\n    if x\n        g(1,\n          2)\n    else\n        3\n    end\nend\nh(x::T) where {T} = x\nconst y = 1\nfunction stub end\nend\n";
        assert_eq!(super::function_bodies(text), [vec![11], vec![2, 4, 5, 8]]);
    }
}
