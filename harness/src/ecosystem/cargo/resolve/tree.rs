//! Reads `cargo tree`, the one stable command that tells each crate's features as they are compiled.

use std::collections::HashMap;

use super::graph::{Crate, Node};
use crate::ecosystem::cargo::lock::Lock;

/// The characters of one level.
const INDENT: usize = 4;

/// A node whose dependencies may follow.
struct Open {
    node: usize,
    is_on_host: bool,
    /// Whether they are those of its build script.
    for_build: bool,
    /// Whether it has come before, so that its dependencies are known.
    is_repeated: bool,
}

/// The root comes first. Each line is `@FEATURES@NAME vVERSION (SOURCE)`, or a heading.
pub fn parse(text: &str, lock: &Lock, crates: &[Crate]) -> Option<Vec<Node>> {
    let (mut nodes, mut path) = (Vec::<Node>::new(), Vec::<Open>::new());
    let mut known = HashMap::new();
    // A macro has a second tree after a blank line.
    for line in text.lines().take_while(|line| !line.is_empty()) {
        let Some((indent, rest)) = line.split_once('@') else {
            path.get_mut(line.find('[')? / INDENT)?.for_build = line.ends_with("[build-dependencies]");
            continue;
        };
        path.truncate(indent.len() / INDENT);
        let (features, package) = rest.split_once('@')?;
        let package = find(lock, package)?;
        let runs = path.last().is_some_and(|parent| parent.for_build || crates[package].is_macro);
        let is_on_host = runs || crates[package].is_macro || path.last().is_some_and(|parent| parent.is_on_host);
        let other_side = || if line.ends_with("(*)") { known.get(&(package, features, !is_on_host)) } else { None };
        let earlier = known.get(&(package, features, is_on_host)).or_else(other_side).copied();
        let node = earlier.unwrap_or(nodes.len());
        if earlier.is_none() {
            known.insert((package, features, is_on_host), node);
            let features = features.split_terminator(',').map(String::from).collect();
            nodes.push(Node { package, features, dependencies: Vec::new() });
        }
        if let Some(parent) = path.last().filter(|parent| !parent.is_repeated) {
            let is_used = !parent.for_build || crates[nodes[parent.node].package].has_build_script;
            nodes[parent.node].dependencies.extend(is_used.then_some((node, runs)));
        }
        path.push(Open { node, is_on_host, for_build: false, is_repeated: earlier.is_some() });
    }
    Some(nodes).filter(|nodes| !nodes.is_empty())
}

fn find(lock: &Lock, text: &str) -> Option<usize> {
    let mut words = text.split(' ');
    let (name, version) = (words.next()?, words.next()?.strip_prefix('v')?);
    let is_local = text.contains(" (/");
    let alike =
        lock.packages.iter().enumerate().filter(|(_, one)| one.name == name && one.version.to_string() == version);
    Some(alike.max_by_key(|(_, one)| one.source.is_none() == is_local)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_on_the_host_is_apart_from_itself_on_the_target() {
        let entry = |name| format!("[[package]]\nname = \"{name}\"\nversion = \"1.0.0\"\n");
        let lock = toml::from_str(&["top", "derive", "both", "leaf"].map(entry).concat()).unwrap();
        let crates =
            [0, 1, 2, 3].map(|place| Crate { is_macro: place == 1, has_build_script: place == 0, ..Crate::default() });
        let text = "\
@default@top v1.0.0 (/a@b)
|-- @@both v1.0.0
|   `-- @std@leaf v1.0.0
`-- @@derive v1.0.0 (proc-macro)
    `-- @@both v1.0.0
        `-- @a,b@leaf v1.0.0
[build-dependencies]
`-- @@both v1.0.0 (*)
";
        let nodes = parse(text, &lock, &crates).unwrap();
        assert_eq!(Vec::from_iter(nodes.iter().map(|node| node.package)), [0, 2, 3, 1, 2, 3]);
        assert_eq!(nodes[0].dependencies, [(1, false), (3, true), (4, true)]);
        assert_eq!((&nodes[4].dependencies[..], nodes[5].features.join("+").as_str()), (&[(5, false)][..], "a+b"));
    }
}
