//! The crates that `select` and the command line give by name.

use std::collections::{BTreeMap, BTreeSet};

use super::choice::Choice;
use crate::config::Written;
use crate::fault::Fault;

/// A crate, and where it was asked for.
pub type Named = (Choice, Written<String>);

/// Reads each `name` or `name@version`, and drops repetitions.
pub fn parse_all(texts: &[Written<String>]) -> Result<Vec<Named>, Fault> {
    Ok(labelled(texts.iter().map(parse).collect::<Result<_, _>>()?))
}

/// Applies the command line's names, which may be the labels of the `named` crates or of the `others`, or mean further
/// crates. Gives the labels to evaluate. Crates that are named with a version stay among the `named`, since their
/// versions hold for their dependents.
pub fn only(
    texts: &[String],
    named: &mut Vec<Named>,
    others: &BTreeMap<String, Choice>,
) -> Result<BTreeSet<String>, Fault> {
    let (mut wanted, mut further) = (BTreeSet::new(), Vec::new());
    for text in texts {
        let is_named = named.iter().any(|(choice, _)| choice.label == *text);
        let versions = named.iter().filter(|(choice, _)| choice.name == *text);
        let versions = Vec::from_iter(versions.map(|(choice, _)| choice.label.clone()));
        if is_named || (versions.is_empty() && others.contains_key(text)) {
            wanted.insert(text.clone());
        } else if versions.is_empty() {
            further.push(parse(&Written::nowhere(text.clone()))?);
        } else {
            wanted.extend(versions);
        }
    }
    let is_typed =
        |one: &Choice| further.iter().any(|(typed, _)| (&typed.name, &typed.version) == (&one.name, &one.version));
    let is_overridden = |one: &Choice| further.iter().any(|(typed, _)| typed.name == one.name);
    named.retain(|(one, _)| wanted.contains(&one.label) || (one.version.is_some() && !is_overridden(one)));
    *named = labelled(named.iter().chain(&further).cloned().collect());
    wanted
        .extend(named.iter().filter(|(one, _)| is_typed(one) || is_overridden(one)).map(|(one, _)| one.label.clone()));
    Ok(wanted)
}

fn parse(written: &Written<String>) -> Result<Named, Fault> {
    let form =
        regex!(r"^\s*([A-Za-z_][A-Za-z0-9_-]*)\s*(?:@\s*[v=]?([0-9]+(?:\.[0-9]+){0,2}(?:[-+][A-Za-z0-9.+-]+)?)\s*)?$");
    let malformed = || written.mistake(format!("`{}` is not `name` or `name@version`", written.value));
    let parts = form.captures(&written.value).ok_or_else(malformed)?;
    let version = parts.get(2).map(|version| version.as_str().to_owned());
    Ok((Choice { version, ..Choice::plain(&parts[1]) }, written.clone()))
}

/// Several versions of one crate get their versions into their labels.
fn labelled(mut named: Vec<Named>) -> Vec<Named> {
    named.sort_by(|(one, _), (other, _)| (&one.name, &one.version).cmp(&(&other.name, &other.version)));
    named.dedup_by(|(one, _), (other, _)| (&one.name, &one.version) == (&other.name, &other.version));
    for versions in named.chunk_by_mut(|(one, _), (other, _)| one.name == other.name).filter(|all| all.len() > 1) {
        for (choice, _) in versions {
            if let Some(version) = &choice.version {
                choice.label = format!("{}@{version}", choice.name);
            }
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each crate that is looked up as `label=version`, with a `!` if it is evaluated.
    fn narrowed(select: &[&str], typed: &[&str]) -> Vec<String> {
        let mut named =
            parse_all(&Vec::from_iter(select.iter().map(|text| Written::nowhere(text.to_string())))).unwrap();
        let others = BTreeMap::from([("listed".to_owned(), Choice::plain("listed"))]);
        let wanted = only(&Vec::from_iter(typed.iter().map(ToString::to_string)), &mut named, &others).unwrap();
        let shown = named.iter().map(|(Choice { label, version, .. }, _)| {
            format!("{label}={}{}", version.as_deref().unwrap_or("*"), if wanted.contains(label) { "!" } else { "" })
        });
        shown.collect()
    }

    #[test]
    fn the_command_line_means_a_label_or_every_version_or_a_further_crate() {
        assert_eq!(narrowed(&["a@1", "b@2", "c", "a @ v1"], &["a", "listed"]), ["a=1!", "b=2"]);
        assert_eq!(narrowed(&["a@1"], &["a@2", "new"]), ["a=2!", "new=*!"]);
        assert_eq!(narrowed(&["a@1", "a@2"], &["a"]), ["a@1=1!", "a@2=2!"]);
        assert_eq!(narrowed(&["a@1", "a@2"], &["a@2"]), ["a@1=1", "a@2=2!"]);
        assert_eq!(narrowed(&["a@1", "a"], &["a"]), ["a=*!", "a@1=1"]);
        assert_eq!(narrowed(&[], &["a@1", "a@2"]), ["a@1=1!", "a@2=2!"]);
        assert_eq!(narrowed(&["a@1"], &["a", "a@2"]), ["a@1=1!", "a@2=2!"]);
    }
}
