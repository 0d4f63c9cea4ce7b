//! Removes attributes, and the code that a `cfg` turns off.

use tree_sitter::Node;

use crate::syntax::{Edit, File, Source, nodes, statements};

fn attributes(source: &Source) -> impl Iterator<Item = (&File, Node<'_>)> {
    source.nodes().filter(|(_, node)| node.kind().ends_with("attribute_item"))
}

/// They go together, since a lint may forbid code without comments.
pub fn comments_and_lints(source: &Source) -> Vec<Edit> {
    let has_no_effect = regex!(
        r"^#!?\[\s*(?:doc|allow|warn|deny|forbid|expect|inline|cold|must_use|deprecated|track_caller|rustfmt)\b"
    );
    let lints = attributes(source).filter(|(file, node)| has_no_effect.is_match(file.code(*node)));
    let mut edits = Vec::from_iter(lints.map(|(file, node)| Edit::remove(source.language, file, node)));
    edits.extend(statements::comments(source));
    edits
}

pub fn all(source: &Source) -> Vec<Edit> {
    attributes(source).map(|(file, node)| Edit::remove(source.language, file, node)).collect()
}

/// Decides each `cfg` and `cfg_attr` that rests on `features` alone, in a build that is not for tests.
pub fn with_features(source: &Source, features: &[String]) -> Vec<Edit> {
    let decide = |(file, node): (&File, Node<'_>)| {
        let [name, arguments] = nodes::children(node.named_child(0)?)[..] else { return None };
        let parts = split(file, arguments);
        let holds = holds(file, parts.first()?, features)?;
        let target = std::iter::successors(Some(node), Node::next_named_sibling)
            .find(|next| !(source.language.is_prefix)(*next) && !next.is_extra());
        match (file.code(name), holds, &parts[1..]) {
            ("cfg", true, _) | ("cfg_attr", false, _) => Some(Edit::remove(source.language, file, node)),
            ("cfg", false, _) if node.kind() == "attribute_item" => {
                // These two hold their attributes, where other things follow theirs.
                let target =
                    if nodes::is_in(node, &["match_arm", "field_initializer"]) { node.parent() } else { target };
                let item = nodes::extent(source.language, file, target?);
                Some(Edit::of_range(file, node.start_byte().min(item.start)..item.end, "", ""))
            }
            ("cfg_attr", true, [attribute]) => {
                Some(Edit::replace(file, node.named_child(0)?, nodes::span(file, attribute)))
            }
            _ => None,
        }
    };
    attributes(source).filter_map(decide).collect()
}

/// The tokens between the commas of a list in parentheses.
fn split<'t>(file: &File, list: Node<'t>) -> Vec<Vec<Node<'t>>> {
    let tokens = Vec::from_iter(list.children(&mut list.walk()));
    let inner = tokens.get(1..tokens.len().saturating_sub(1)).unwrap_or_default();
    inner.split(|token| file.code(*token) == ",").filter(|part| !part.is_empty()).map(Vec::from).collect()
}

/// `None` where that depends on the platform or on a build script.
fn holds(file: &File, predicate: &[Node<'_>], features: &[String]) -> Option<bool> {
    let inner = || Vec::from_iter(split(file, predicate[1]).iter().map(|part| holds(file, part, features)));
    let any_is = |wanted: bool| match inner() {
        all if all.contains(&Some(wanted)) => Some(wanted),
        all => (!all.contains(&None)).then_some(!wanted),
    };
    match (file.code(*predicate.first()?), predicate.len()) {
        ("test" | "doc" | "doctest" | "docsrs" | "miri", 1) => Some(false),
        ("feature", 3) => Some(features.iter().any(|feature| feature == file.code(predicate[2]).trim_matches('"'))),
        ("not", 2) => Some(!(*inner().first()?)?),
        ("any", 2) => any_is(true),
        ("all", 2) => any_is(false),
        _ => None,
    }
}
