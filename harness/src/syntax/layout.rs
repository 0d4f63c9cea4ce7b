//! Lays out what the other edits have left, so that it reads as if someone had written it.

use std::collections::{BTreeSet, HashSet};

use tree_sitter::Node;

use super::{Edit, File, Source, nodes};

const WIDTH: usize = 100;
const INDENT: &str = "    ";
/// The words with which a line ends or continues the construct that it is in.
const CLOSERS: [&str; 12] = ["end", "else", "elseif", "catch", "finally", "where", "}", ")", "]", ">", "{", "};"];

/// Puts on one line each list in brackets that fits there.
pub fn short_lists(source: &Source) -> Vec<Edit> {
    let join = |(file, node): (&File, Node<'_>)| {
        let code = file.code(node);
        let is_list =
            matches!((node.child(0)?.kind(), node.child(node.child_count() - 1)?.kind()), ("(", ")") | ("<", ">"));
        let is_empty = code.split_whitespace().eq(["{", "}"]);
        let has_blocks = nodes::children(node).iter().any(|item| file.code(*item).contains('\n'));
        if !code.contains('\n') || !(is_list || is_empty) || has_blocks {
            return None;
        }
        let items = Vec::from_iter(code[1..code.len() - 1].lines().map(str::trim).filter(|line| !line.is_empty()));
        let line = [&code[..1], items.join(" ").trim_end_matches(','), &code[code.len() - 1..]].concat();
        (line.len() < WIDTH * 2 / 3).then(|| Edit::replace(file, node, &line))
    };
    source.nodes().filter_map(join).collect()
}

/// Indents each file by its nesting, and drops its blank lines.
pub fn indentation(source: &Source) -> Vec<Edit> {
    let changed = source.files.iter().filter_map(|file| {
        let text = indented(file);
        // An edit's identity leaves out white space, and this one is to be made again for other text.
        let context = blake3::hash(file.text.as_bytes()).to_string();
        (text != *file.text).then(|| Edit::of_range(file, 0..file.text.len(), &text, &context))
    });
    changed.collect()
}

fn indented(file: &File) -> String {
    let strings =
        file.nodes().into_iter().filter(|node| node.kind().contains("string") || node.kind().contains("command"));
    let in_strings: HashSet<_> =
        strings.flat_map(|node| node.start_position().row + 1..=node.end_position().row).collect();
    let (mut text, mut start) = (String::new(), 0);
    for (row, line) in file.text.split_inclusive('\n').enumerate() {
        let code = if in_strings.contains(&(row + 1)) { line.trim_start() } else { line.trim() };
        if in_strings.contains(&row) {
            text.push_str(line);
        } else if !code.is_empty() {
            let first = start + line.len() - line.trim_start().len();
            text.extend([&INDENT.repeat(depth(file, first, row)), code.trim_end_matches('\n'), "\n"]);
        }
        start += line.len();
    }
    text
}

/// How many constructs are open at the start of a line. Those that begin on one line count once.
fn depth(file: &File, byte: usize, row: usize) -> usize {
    let Some(token) = file.tree.root_node().descendant_for_byte_range(byte, byte + 1) else { return 0 };
    let is_clause = |node: &Node<'_>| node.kind().ends_with("_clause");
    let around = nodes::ancestors(token).filter(|node| node.parent().is_some() && !is_clause(node));
    let begins = |node: Node<'_>| match node.parent() {
        // A body counts from where its definition begins, however long the signature is.
        Some(parent) if parent.child_by_field_name("body") == Some(node) => parent.start_position().row,
        _ => node.start_position().row,
    };
    let rows = BTreeSet::from_iter(around.map(begins).filter(|&first| first < row));
    rows.len().saturating_sub(usize::from(CLOSERS.contains(&token.kind())))
}
