//! Pure: the ways to make a program smaller along its syntax tree.

use std::ops::Range;

use tree_sitter::{Node, Tree};

/// The coarser the edits, the sooner they are tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grain {
    Definitions,
    /// What has its lines to itself.
    Statements,
    Expressions,
}

/// One way to shrink a program: a range of its text is removed, or replaced with a part of itself.
#[derive(Debug, Clone)]
pub struct Edit {
    cut: Range<usize>,
    /// The part of the cut that stays in its place.
    kept: Range<usize>,
    /// How many neighbours it removes, rounded up to a power of two.
    pub width: usize,
    /// The top-level definition that it changes, or the whole program if it removes one.
    context: Range<usize>,
}

impl Edit {
    pub fn apply(&self, text: &str) -> String {
        [&text[..self.cut.start], &text[self.kept.clone()], &text[self.cut.end..]].concat()
    }

    /// Equal for the same edit to what is left of the program after other edits.
    pub fn identity(&self, text: &str) -> blake3::Hash {
        let is_whole = self.context.len() == text.len();
        let (before, after) = match is_whole {
            true => (&text[..self.cut.start], ""),
            false => (&text[self.context.start..self.cut.start], &text[self.cut.end..self.context.end]),
        };
        blake3::hash([before, &text[self.cut.clone()], &text[self.kept.clone()], after].join("\0").as_bytes())
    }

    /// Whether it may work later although it did not now, once other definitions have changed.
    pub fn removes_one_definition(&self, text: &str) -> bool {
        self.context.len() == text.len() && self.width == 1
    }
}

/// The widest first, and then from the end, since a definition comes before its uses.
pub fn edits(tree: &Tree, text: &str, grain: Grain) -> Vec<Edit> {
    let (root, mut edits) = (tree.root_node(), Vec::new());
    if grain == Grain::Definitions {
        add_removals(&mut edits, text, &children(root), 0..text.len());
    } else {
        for definition in children(root) {
            let context = definition.byte_range();
            let mut pending = vec![definition];
            while let Some(node) = pending.pop() {
                let all = children(node);
                let is_of_grain =
                    |node: Node<'_>| own_lines(text, node.byte_range()).is_some() == (grain == Grain::Statements);
                let (fitting, others): (Vec<_>, Vec<_>) = all.iter().partition(|&&child| is_of_grain(child));
                add_removals(&mut edits, text, &fitting, context.clone());
                // A block gives way to its body, and an expression to one of its parts.
                let body = fitting.first().zip(fitting.last()).map(|(first, last)| first.start_byte()..last.end_byte());
                let parts = fitting.iter().filter(|child| child.named_child_count() > 0).map(Node::byte_range);
                let kept: Vec<_> = match grain {
                    Grain::Statements => body.into_iter().collect(),
                    _ if others.is_empty() => parts.collect(),
                    _ => Vec::new(),
                };
                let shorter = kept.into_iter().filter(|kept| kept.len() < node.byte_range().len());
                edits.extend(shorter.map(|kept| Edit {
                    cut: node.byte_range(),
                    kept,
                    width: 1,
                    context: context.clone(),
                }));
                pending.extend(all);
            }
        }
    }
    edits.sort_by_key(|edit| (std::cmp::Reverse((edit.width, edit.cut.end)), edit.cut.start));
    edits
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// Blocks of 1, 2, 4 and so on, so that removing one leaves the smaller blocks as they were.
fn add_removals(edits: &mut Vec<Edit>, text: &str, siblings: &[Node<'_>], context: Range<usize>) {
    for width in (0..=siblings.len().next_power_of_two().ilog2()).map(|power| 1 << power) {
        for block in siblings.chunks(width).filter(|block| 2 * block.len() > width) {
            let (first, last) = (block[0], block[block.len() - 1]);
            let is_separator = |node: &Node<'_>| matches!(node.kind(), "," | ";");
            let bare = first.start_byte()..last.end_byte();
            let cut = match (last.next_sibling().filter(is_separator), first.prev_sibling().filter(is_separator)) {
                (Some(after), _) => bare.start..after.end_byte(),
                (None, Some(before)) => before.start_byte()..bare.end,
                (None, None) => bare,
            };
            let cut = own_lines(text, cut.clone()).unwrap_or(cut);
            let context = context.start.min(cut.start)..context.end.max(cut.end);
            edits.push(Edit { cut, kept: 0..0, width, context });
        }
    }
}

/// The whole lines of `range` with the blank ones after them, if nothing else is on them.
fn own_lines(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let before = text[..range.start].trim_end_matches([' ', '\t']);
    let end = range.start + text[range].trim_end().len();
    let gap = &text[end..text.len() - text[end..].trim_start().len()];
    let end = gap.rfind('\n').map(|at| end + at + 1).or((end + gap.len() == text.len()).then_some(text.len()))?;
    (before.is_empty() || before.ends_with('\n')).then_some(before.len()..end)
}
