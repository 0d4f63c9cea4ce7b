//! The flags that a variant gives rustc and rustdoc, from all the places in which they can be written.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::Display;

use crate::config::{Config, Goal, Variant};

const CAP: &str = "--cap-lints";
/// The options that can make an error of a lint. One that warns does so under `#![deny(warnings)]`.
const RAISING: [&str; 6] = ["-D", "--deny", "-F", "--forbid", "-W", "--warn"];
/// The further options of rustc's that rustdoc has too, and that bear on whether it takes a crate.
const FOR_DOCUMENTING: [&str; 7] = ["-A", "--allow", "--force-warn", "--check-cfg", "-Z", "-C", "--codegen"];

/// The highest level that a lint may have, as rustc's `--cap-lints` takes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Display, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LintCap {
    Allow,
    Warn,
    Deny,
    Forbid,
}

/// One variant's flags, and the rest of its variables.
pub struct Flags {
    pub rustc: Vec<String>,
    pub rustdoc: Vec<String>,
    /// Those of rustc's that set a `cfg`.
    pub cfgs: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Flags {
    pub fn of(variant: &Variant, goal: Goal, cap: Option<LintCap>) -> Self {
        let mut env = variant.env.clone();
        let mut rustc = [variant.args.clone(), take(&mut env, "RUSTFLAGS")].concat();
        if named(&rustc, &[CAP]).next().is_none() {
            rustc.extend(cap.map(|cap| format!("{CAP}={cap}")));
        }
        let words = |names: &[&str]| Vec::from_iter(named(&rustc, names).flatten().cloned());
        let (cfgs, mut rustdoc) = (words(&["--cfg"]), take(&mut env, "RUSTDOCFLAGS"));
        if goal == Goal::Doc {
            // Of two levels for one lint the later counts, and that is to be rustdoc's own.
            rustdoc.splice(..0, words(&[&RAISING[..], &FOR_DOCUMENTING].concat()));
        }
        if named(&rustdoc, &[CAP]).next().is_none() {
            rustdoc.extend(words(&[CAP]));
        }
        Self { rustdoc: [cfgs.clone(), rustdoc].concat(), cfgs, rustc, env }
    }

    fn raise_lints(&self) -> bool {
        let is_high = |cap: &[String]| ["deny", "forbid"].iter().any(|level| cap.concat().ends_with(level));
        named(&self.rustc, &RAISING).next().is_some() || named(&self.rustc, &[CAP]).any(is_high)
    }
}

/// Whether a published library is compiled in its own folder. As a dependency it would get cargo's
/// `--cap-lints=allow`, which comes first and so overrules all flags. One variant's flags decide for all variants.
pub fn needs_own_folder(config: &Config, cap: Option<LintCap>) -> bool {
    let goal = config.packages.goal;
    !matches!(goal, Goal::Check | Goal::Build)
        || config.variants.iter().any(|variant| Flags::of(variant, goal, cap).raise_lints())
}

/// Removes the variables that cargo would take in the place of all other flags of that `kind`, and gives their words.
fn take(env: &mut BTreeMap<String, String>, kind: &str) -> Vec<String> {
    let platform = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_", std::env::consts::ARCH.to_uppercase());
    let mut words = Vec::new();
    for start in ["CARGO_BUILD_", &platform, ""] {
        let text = env.remove(&format!("{start}{kind}")).unwrap_or_default();
        words.extend(text.split_whitespace().map(String::from));
    }
    let encoded = env.remove(&format!("CARGO_ENCODED_{kind}")).unwrap_or_default();
    words.extend(encoded.split_terminator('\u{1f}').map(String::from));
    words
}

/// Each use of one of these options, all of which take a value: as one word, or as two.
fn named<'a>(flags: &'a [String], names: &[&str]) -> impl Iterator<Item = &'a [String]> {
    (0..flags.len()).filter_map(move |place| {
        let length = names.iter().find_map(|name| match flags[place].strip_prefix(name)? {
            "" => Some(2),
            value => (value.starts_with('=') || !name.starts_with("--")).then_some(1),
        })?;
        flags.get(place..place + length)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Source;

    fn flags(args: &str, env: &[(&str, &str)], goal: Goal, cap: Option<LintCap>) -> Flags {
        let mut variant = Variant::new("", Source::Path("rust".into()));
        variant.args = args.split_whitespace().map(String::from).collect();
        variant.env = env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Flags::of(&variant, goal, cap)
    }

    #[test]
    fn no_variable_takes_the_place_of_the_arguments() {
        let platform = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_GNU_RUSTFLAGS", std::env::consts::ARCH.to_uppercase());
        let env = [
            ("CARGO_BUILD_RUSTFLAGS", "-g"),
            (&platform, "--cfg one"),
            ("RUSTFLAGS", "-Dunused"),
            ("CARGO_ENCODED_RUSTFLAGS", "--cfg\u{1f}two=\"a b\""),
            ("OTHER", ""),
        ];
        let found = flags("-O", &env, Goal::Test, None);
        assert_eq!(found.rustc, ["-O", "-g", "--cfg", "one", "-Dunused", "--cfg", "two=\"a b\""]);
        assert_eq!(found.rustdoc, ["--cfg", "one", "--cfg", "two=\"a b\""]);
        assert_eq!(Vec::from_iter(found.env.keys()), ["OTHER"]);
    }

    #[test]
    fn rustdoc_gets_the_flags_that_it_knows_and_a_variants_own_cap_counts() {
        let env = [("RUSTDOCFLAGS", "-Aunused")];
        let found = flags("-O -D unused -Zfast --cap-lints deny", &env, Goal::Doc, Some(LintCap::Warn));
        assert_eq!(found.rustc.join(" "), "-O -D unused -Zfast --cap-lints deny");
        assert_eq!(found.rustdoc.join(" "), "-D unused -Zfast -Aunused --cap-lints deny");
        let found = flags("", &[], Goal::Test, Some(LintCap::Warn));
        assert_eq!([found.rustc, found.rustdoc], [["--cap-lints=warn"]; 2]);
    }

    #[test]
    fn only_what_can_make_an_error_of_a_lint_raises_lints() {
        let raises = |args| flags(args, &[], Goal::Check, None).raise_lints();
        for args in ["--cap-lints=forbid", "--cap-lints deny", "-Dwarnings", "-F unsafe_code", "--warn=unused"] {
            assert!(raises(args), "{args}");
        }
        for args in ["", "--cap-lints=warn", "-Aunused", "-O --cfg Deny"] {
            assert!(!raises(args), "{args}");
        }
    }
}
