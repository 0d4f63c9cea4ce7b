//! Removes definitions by their names. Scopes are ignored, so two things with one name stay or go together.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::statements::{self, Statement};
use super::{Edit, Role, Source};

fn defined<'s>(statement: &'s Statement<'_>) -> &'s [String] {
    match &statement.role {
        Role::Definition { names, .. } => names,
        _ => &[],
    }
}

/// The definitions that nothing needs, with the imports of their names. The names `roots` are used from outside.
pub fn unused(source: &Source, roots: &[&str]) -> Vec<Edit> {
    let all = statements::all(source);
    let own: HashSet<&str> = all.iter().flat_map(defined).map(String::as_str).collect();
    let types = all.iter().filter(|one| matches!(one.role, Role::Definition { is_type: true, .. }));
    let types: HashSet<&str> = types.filter_map(|one| Some(defined(one).first()?.as_str())).collect();
    let extended = all.iter().filter_map(|one| match &one.role {
        Role::Import { name, may_extend: true } => Some(name),
        _ => None,
    });
    let extended: HashSet<_> = extended.collect();
    let mut used: HashSet<&str> = roots.iter().copied().collect();
    let mut is_live = vec![false; all.len()];
    loop {
        let known = used.len();
        for (place, statement) in all.iter().enumerate() {
            if is_live[place] || statement.parent.is_some_and(|parent| !is_live[parent]) {
                continue;
            }
            is_live[place] = match &statement.role {
                Role::Statement | Role::Part { .. } | Role::Module | Role::Imports => true,
                Role::Import { name, .. } => !own.contains(name.as_str()) || used.contains(name.as_str()),
                Role::Definition { names, about, .. } => {
                    let is_named = names.is_empty()
                        || names.iter().any(|name| used.contains(name.as_str()) || extended.contains(name));
                    let can_apply =
                        about.iter().all(|name| !types.contains(name.as_str()) || used.contains(name.as_str()));
                    is_named && can_apply || statement.is_on_stack(source)
                }
            };
            // An attribute is needed only with what it stands before.
            if is_live[place] && !(source.language.is_prefix)(statement.node) {
                used.extend(&statement.names);
            }
        }
        if used.len() == known {
            break;
        }
    }
    let is_outermost = |&place: &usize| !is_live[place] && all[place].parent.is_none_or(|parent| is_live[parent]);
    let dead = Vec::from_iter((0..all.len()).filter(is_outermost));
    let (listed, others): (Vec<_>, Vec<_>) = dead.into_iter().partition(|&place| list_of(&all, place).is_some());
    removals(source, &all, users_last(&all, &others).into_iter().chain(listed))
}

/// The `places` with each after those that it uses, so that any last part of them can go without the rest.
fn users_last(all: &[Statement<'_>], places: &[usize]) -> Vec<usize> {
    let mut providers = HashMap::<&str, Vec<usize>>::new();
    for &place in places {
        let imported = if let Role::Import { name, .. } = &all[place].role { Some(name) } else { None };
        defined(&all[place])
            .iter()
            .take(1)
            .chain(imported)
            .for_each(|name| providers.entry(name).or_default().push(place));
    }
    let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = Vec::from_iter(places.iter().rev().map(|&place| (place, false)));
    while let Some((place, is_ready)) = pending.pop() {
        if is_ready {
            ordered.push(place);
        } else if seen.insert(place) {
            pending.push((place, true));
            let inner = all[place + 1..].iter().take_while(|inner| inner.parent >= Some(place));
            let mut names = Vec::from_iter([&all[place]].into_iter().chain(inner).flat_map(|one| &one.names));
            names.retain(|name| defined(&all[place]).first().is_none_or(|own| own != **name));
            let used = names.into_iter().filter_map(|name| providers.get(name)).flatten();
            pending.extend(used.filter(|other| !seen.contains(*other)).map(|&other| (other, false)));
        }
    }
    ordered
}

fn list_of(all: &[Statement<'_>], place: usize) -> Option<usize> {
    all[place].parent.filter(|&parent| all[parent].role == Role::Imports)
}

/// The imports whose names stand nowhere else. They can still matter, as a trait's or a package's does.
pub fn unused_imports(source: &Source) -> Vec<Edit> {
    let all = statements::all(source);
    let others = all.iter().filter(|one| !matches!(one.role, Role::Import { .. }));
    let used: HashSet<_> = others.flat_map(|one| one.names.iter().map(|name| (&one.file.path, *name))).collect();
    let is_unused = |&place: &usize| {
        let one = &all[place];
        matches!(&one.role, Role::Import { name, .. } if !used.contains(&(&one.file.path, name.as_str())))
    };
    removals(source, &all, (0..all.len()).filter(is_unused))
}

/// For each name: its definitions with every statement that uses it, and so on for what those define. The largest
/// come first.
pub fn with_uses(source: &Source) -> Vec<Edit> {
    let all = statements::all(source);
    let (mut users, mut definers) = (HashMap::<&str, Vec<usize>>::new(), BTreeMap::<&str, Vec<usize>>::new());
    for (place, statement) in all.iter().enumerate() {
        statement.names.iter().for_each(|name| users.entry(name).or_default().push(place));
        defined(statement).iter().take(1).for_each(|name| definers.entry(name).or_default().push(place));
    }
    let doomed_with = |name: &str| {
        let (mut doomed, mut pending) = (BTreeMap::new(), vec![name]);
        while let Some(name) = pending.pop() {
            for mut place in users.get(name).into_iter().flatten().copied() {
                while let (Role::Part { name: own }, Some(whole)) = (&all[place].role, all[place].parent)
                    && own.as_deref() != Some(name)
                {
                    place = whole;
                }
                if all[place].is_on_stack(source) {
                    return None;
                }
                let is_new = doomed.insert(place, all[place].node.byte_range().len()).is_none();
                let is_gone = |name: &&str| is_new && definers[name].iter().all(|other| doomed.contains_key(other));
                pending.extend(defined(&all[place]).first().map(String::as_str).filter(is_gone));
            }
        }
        (doomed.len() > 1).then_some(doomed)
    };
    let mut groups = Vec::from_iter(definers.keys().filter_map(|name| Some((name, doomed_with(name)?))));
    groups.sort_by_key(|(_, doomed)| std::cmp::Reverse(doomed.values().sum::<usize>()));
    // One that has failed is tried again when half of its uses have gone.
    let edit = |(name, doomed): &(&&str, BTreeMap<usize, usize>)| {
        Edit::join(removals(source, &all, doomed.keys().copied())).known_as(&format!("{name} {}", doomed.len().ilog2()))
    };
    groups.iter().map(edit).collect()
}

/// The imports of one list go in one edit, so that no separator is left over.
fn removals(source: &Source, all: &[Statement<'_>], places: impl Iterator<Item = usize>) -> Vec<Edit> {
    let list_of = |place| list_of(all, place);
    let places = Vec::from_iter(places);
    let removal = |group: &[usize]| {
        let Some(list) = list_of(group[0]) else { return all[group[0]].removal(source) };
        let members = (list + 1..all.len()).take_while(|&place| all[place].parent == Some(list));
        let Some(last_kept) = members.filter(|place| !group.contains(place)).last() else {
            return all[list].removal(source);
        };
        Edit::join(group.iter().map(|&place| {
            let Statement { file, node, .. } = all[place];
            match node.prev_named_sibling() {
                Some(before) if place > last_kept => Edit::of_range(file, before.end_byte()..node.end_byte(), "", ""),
                _ => all[place].removal(source),
            }
        }))
    };
    places.chunk_by(|&a, &b| list_of(a).is_some() && list_of(a) == list_of(b)).map(removal).collect()
}
