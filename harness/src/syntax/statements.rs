//! Removes statements, comments and the items of lists.

use std::collections::{BTreeMap, HashSet};

use tree_sitter::Node;

use super::{Edit, File, Identity, Role, Source, lines_of, nodes};
use crate::model::LineCounts;

/// The depth from which all statements are tried in one pass.
const DEEPEST: usize = 3;

/// Something that can be removed by itself: it has its lines to itself, or is one name of an import.
pub struct Statement<'s> {
    pub file: &'s File,
    pub node: Node<'s>,
    pub role: Role,
    /// The place of the statement that it is part of.
    pub parent: Option<usize>,
    /// How many statements it is part of, modules aside.
    pub depth: usize,
    /// The names in it that are in no statement inside it.
    pub names: Vec<&'s str>,
}

impl Statement<'_> {
    pub fn removal(&self, source: &Source) -> Edit {
        Edit::remove(source.language, self.file, self.node)
    }

    pub fn is_on_stack(&self, source: &Source) -> bool {
        self.file.holds(self.node, &source.guide.stack)
    }
}

/// Each comes before those inside it.
pub fn all(source: &Source) -> Vec<Statement<'_>> {
    let mut found: Vec<Statement<'_>> = Vec::new();
    for file in &source.files {
        let top = nodes::children(file.tree.root_node());
        let mut pending = Vec::from_iter(top.into_iter().rev().map(|node| (node, None::<usize>)));
        while let Some((node, mut owner)) = pending.pop() {
            let is_new = owner.is_none_or(|owner| found[owner].node.start_byte() < node.start_byte());
            let role = (source.language.role)(node, file);
            let is_text = node.kind().contains("content");
            if is_new && !is_text && (role != Role::Statement || owner.is_none() || nodes::has_own_lines(file, node)) {
                let depth =
                    owner.map_or(0, |owner| found[owner].depth + usize::from(found[owner].role != Role::Module));
                found.push(Statement { file, node, role, parent: owner, depth, names: Vec::new() });
                owner = Some(found.len() - 1);
            }
            if let Some(owner) = owner
                && nodes::is_name(node)
            {
                found[owner].names.push(file.code(node));
            }
            pending.extend(nodes::children(node).into_iter().rev().map(|child| (child, owner)));
        }
    }
    found
}

fn removals(source: &Source, is_wanted: impl Fn(&Statement<'_>) -> bool) -> Vec<Edit> {
    all(source).iter().filter(|statement| is_wanted(statement)).map(|statement| statement.removal(source)).collect()
}

/// Those at that depth which are not on the stack.
pub fn at_depth<const DEPTH: usize>(source: &Source) -> Vec<Edit> {
    removals(source, |one| one.depth.min(DEEPEST) == DEPTH && one.role != Role::Module && !one.is_on_stack(source))
}

/// The rest: a failure may come about without a line that it was reached through.
pub fn on_stack(source: &Source) -> Vec<Edit> {
    removals(source, |one| one.role == Role::Module || one.is_on_stack(source))
}

/// In each file on the stack, those that begin after its last line there.
pub fn after_failure(source: &Source) -> Vec<Edit> {
    let last_lines = BTreeMap::from_iter(source.guide.stack.iter().map(|(path, line)| (path, line)));
    let is_late =
        |one: &Statement<'_>| last_lines.get(&one.file.path).is_some_and(|last| lines_of(one.node).start() > last);
    let all = all(source);
    let is_outermost = |one: &&Statement<'_>| is_late(one) && one.parent.is_none_or(|parent| !is_late(&all[parent]));
    let late = Vec::from_iter(all.iter().filter(is_outermost).map(|one| one.removal(source)));
    if late.len() > 1 { vec![Edit::join(late)] } else { Vec::new() }
}

pub fn never_run(source: &Source) -> Vec<Edit> {
    if source.guide.never_run.is_empty() {
        return Vec::new();
    }
    let mut edits = removals(source, |one| !one.is_on_stack(source));
    edits.retain(|edit| source.guide.never_run.contains(&edit.identity));
    edits
}

/// For [`never_run`]: the functions of which no line has run, and the other statements whose lines have a count of 0.
pub fn uncovered(source: &Source, counts: &LineCounts) -> HashSet<Identity> {
    let is_uncovered = |Statement { file, node, .. }: &Statement<'_>| {
        let counts = counts.get(&file.path).into_iter().flat_map(|counts| counts.range(lines_of(*node)));
        match counts.map(|(_, &count)| count).max() {
            Some(most) => most == 0,
            None => (source.language.function)(*node, file).is_some(),
        }
    };
    removals(source, is_uncovered).into_iter().map(|edit| edit.identity).collect()
}

pub fn comments(source: &Source) -> Vec<Edit> {
    let comments = source.nodes().filter(|(_, node)| node.kind().ends_with("comment") && node.is_extra());
    let removal = |(file, node): (&File, Node<'_>)| match nodes::has_own_lines(file, node) {
        true => Edit::remove(source.language, file, node),
        false => {
            let start = file.text[..node.start_byte()].trim_end_matches([' ', '\t']).len();
            Edit::of_range(file, start..node.start_byte() + file.code(node).trim_end().len(), "", "")
        }
    };
    comments.map(removal).collect()
}

/// Arguments, fields and the like, within a line.
pub fn list_items(source: &Source) -> Vec<Edit> {
    let is_item = |&(file, node): &(&File, Node<'_>)| {
        let (before, after) = (node.prev_sibling(), node.next_sibling());
        let is_alone = before
            .zip(after)
            .is_some_and(|(open, close)| matches!((open.kind(), close.kind()), ("(", ")") | ("[", "]") | ("{", "}")));
        (is_alone || [before, after].iter().flatten().any(nodes::is_separator)) && !nodes::has_own_lines(file, node)
    };
    source.nodes().filter(is_item).map(|(file, node)| Edit::remove(source.language, file, node)).collect()
}

/// The replacements that `simpler` has for any node, those of outer nodes first.
pub fn replacements(source: &Source, simpler: impl Fn(Node<'_>, &File) -> Vec<String>) -> Vec<Edit> {
    let of_node = |(file, node)| Vec::from_iter(simpler(node, file).iter().map(|text| Edit::replace(file, node, text)));
    source.nodes().flat_map(of_node).collect()
}
