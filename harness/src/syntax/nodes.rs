//! Finds the way around a syntax tree, and the text that goes with a node.

use std::ops::Range;

use tree_sitter::Node;

use super::{File, Language};

/// The named ones, without comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk())
        .filter(|child| (!child.is_extra() || child.is_error()) && !is_separator(child))
        .collect()
}

/// From its parent up.
pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

pub fn is_in(node: Node<'_>, kinds: &[&str]) -> bool {
    node.parent().is_some_and(|parent| kinds.contains(&parent.kind()))
}

/// `node` and all named nodes inside it, each before those inside it.
pub fn below(node: Node<'_>) -> Vec<Node<'_>> {
    let (mut found, mut cursor) = (Vec::new(), node.walk());
    loop {
        found.extend(cursor.node().is_named().then(|| cursor.node()));
        if cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return found;
            }
        }
    }
}

pub fn is_name(node: Node<'_>) -> bool {
    node.kind().ends_with("identifier") && node.named_child_count() == 0
}

/// All names inside `node`.
pub fn names(file: &File, node: Node<'_>) -> Vec<String> {
    below(node).into_iter().filter(|&inner| is_name(inner)).map(|name| file.code(name).to_owned()).collect()
}

/// The text from the first of `nodes` to the last.
pub fn span<'f>(file: &'f File, nodes: &[Node<'_>]) -> &'f str {
    nodes.first().zip(nodes.last()).map_or("", |(first, last)| &file.text[first.start_byte()..last.end_byte()])
}

pub fn is_separator(node: &Node<'_>) -> bool {
    matches!(node.kind(), "," | ";" | "empty_statement")
}

/// Whether it has its lines to itself, but for a separator.
pub fn has_own_lines(file: &File, node: Node<'_>) -> bool {
    let rest = &file.text[node.end_byte()..];
    own_lines(&file.text, node.start_byte()..node.end_byte() + usize::from(rest.starts_with([',', ';']))).is_some()
}

/// All that goes when `node` is removed.
pub fn extent(language: &Language, file: &File, node: Node<'_>) -> Range<usize> {
    if node.is_extra() || (language.is_prefix)(node) {
        return own_lines(&file.text, node.byte_range()).unwrap_or(node.byte_range());
    }
    let earlier = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    let first = earlier.take_while(|&other| (language.is_prefix)(other)).last().unwrap_or(node);
    let (before, after) = (first.prev_sibling().filter(is_separator), node.next_sibling().filter(is_separator));
    // A `;` after the last of some arguments belongs to the keyword arguments.
    let after = after.filter(|after| after.kind() == "," || before.is_none_or(|before| before.kind() != ","));
    // Not every grammar has a node for the `;` between statements.
    let ends_statement = before.is_none() && file.text[node.end_byte()..].starts_with(';');
    let range =
        first.start_byte()..after.map_or(node.end_byte() + usize::from(ends_statement), |after| after.end_byte());
    own_lines(&file.text, range.clone()).unwrap_or_else(|| match (before, after) {
        (_, Some(_)) => {
            range.start..range.end + file.text[range.end..].bytes().take_while(|&byte| byte == b' ').count()
        }
        (Some(before), None) => before.start_byte()..range.end,
        (None, None) => range,
    })
}

/// The whole lines of `range` with the blank ones after them, if nothing else is on them.
fn own_lines(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let before = text[..range.start].trim_end_matches([' ', '\t']);
    let end = range.start + text[range].trim_end().len();
    let gap = &text[end..text.len() - text[end..].trim_start().len()];
    let end = gap.rfind('\n').map(|at| end + at + 1).or((end + gap.len() == text.len()).then_some(text.len()))?;
    (before.is_empty() || before.ends_with('\n')).then_some(before.len()..end)
}
