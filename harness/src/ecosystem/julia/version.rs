//! Versions, and the two different notations for sets of them: a registry's and `[compat]`'s.

use std::fmt;
use std::str::FromStr;

use pubgrub::Ranges;

/// A version as Pkg compares it with a range: without its prerelease part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    numbers: [u32; 3],
    /// 1 for a plain version and 2 + N for `+N`, by which binary wrappers count their rebuilds.
    build: u32,
}

/// A set of versions, as a union of ranges.
pub type Versions = Ranges<Version>;

/// The error for text that is not a valid version or version range.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a valid version or range of versions")]
pub struct VersionError(String);

impl Version {
    /// What the resolver chooses for a package that stays out of the environment. It is in no range
    /// but that of a weak dependency.
    pub const ABSENT: Self = Self { numbers: [0; 3], build: 0 };

    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { numbers: [major, minor, patch], build: 1 }
    }

    /// Whether it is of a later major version than `earlier`, where the first number that is not 0 is the major one.
    pub fn is_breaking_after(self, earlier: Self) -> bool {
        let length = earlier.numbers.iter().position(|&number| number != 0).map_or(3, |at| at + 1);
        self.numbers[..length] > earlier.numbers[..length]
    }

    /// Such as `1.12`.
    pub fn series(self) -> String {
        format!("{}.{}", self.numbers[0], self.numbers[1])
    }
}

impl FromStr for Version {
    type Err = VersionError;

    fn from_str(text: &str) -> Result<Self, VersionError> {
        let (main, build) = text.split_once('+').map_or((text, None), |(main, build)| (main, Some(build)));
        let prefix = Prefix::parse(main.split('-').next().unwrap_or(main)).filter(|prefix| prefix.length > 0);
        let build = build.map_or(1, |build| build.parse::<u32>().unwrap_or(0).saturating_add(2));
        Ok(Self { numbers: prefix.ok_or_else(|| VersionError(text.to_owned()))?.numbers, build })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        match self.build {
            0 => f.write_str("(absent)"),
            1 => write!(f, "{major}.{minor}.{patch}"),
            build => write!(f, "{major}.{minor}.{patch}+{}", build - 2),
        }
    }
}

/// The first few numbers of a version, which stand for all versions that start with them.
#[derive(Clone, Copy)]
struct Prefix {
    numbers: [u32; 3],
    length: usize,
}

impl Prefix {
    const EMPTY: Self = Self { numbers: [0; 3], length: 0 };

    fn parse(text: &str) -> Option<Self> {
        let mut prefix = Self::EMPTY;
        let text = text.trim();
        if text == "*" {
            return Some(prefix);
        }
        for part in text.strip_prefix('v').unwrap_or(text).split('.') {
            *prefix.numbers.get_mut(prefix.length)? = part.parse().ok()?;
            prefix.length += 1;
        }
        Some(prefix)
    }

    fn first(self) -> Version {
        Version { numbers: self.numbers, build: 1 }
    }

    fn shortened(self, length: usize) -> Self {
        Self { length: self.length.min(length), ..self }
    }

    /// From this prefix's first version to the last one of `last`.
    fn through(self, last: Self) -> Versions {
        let mut after = [0; 3];
        after[..last.length].copy_from_slice(&last.numbers[..last.length]);
        let Some(end) = after[..last.length].last_mut() else { return Ranges::higher_than(self.first()) };
        *end = end.saturating_add(1);
        between(self.first(), Version { numbers: after, build: 1 })
    }
}

fn between(first: Version, after: Version) -> Versions {
    if first < after { Ranges::between(first, after) } else { Ranges::empty() }
}

pub fn any() -> Versions {
    Prefix::EMPTY.through(Prefix::EMPTY)
}

/// A registry's notation: `1.2`, `0.5.3-1`, `0.1 - 0.3` or `*`. A bare `1.2` is 1.2.x alone.
pub fn registry_range(text: &str) -> Result<Versions, VersionError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = Prefix::parse(first).zip(Prefix::parse(last)).map(|(first, last)| first.through(last));
    range.ok_or_else(|| VersionError(text.to_owned()))
}

/// What follows the `@` of a selection: one build if it names one, or else a registry's range.
pub fn pinned(text: &str) -> Result<Versions, VersionError> {
    if text.contains('+') { text.parse::<Version>().map(Ranges::singleton) } else { registry_range(text) }
}

/// The notation of `[compat]`, in which a bare `1.2` is everything from there to 2.0.
pub fn compat(text: &str) -> Result<Versions, VersionError> {
    let union = text.split(',').try_fold(Ranges::empty(), |union, part| Some(union.union(&compat_part(part.trim())?)));
    union.ok_or_else(|| VersionError(text.to_owned()))
}

fn compat_part(text: &str) -> Option<Versions> {
    if let Some((first, last)) = text.split_once(" - ") {
        return Some(Prefix::parse(first)?.through(Prefix::parse(last)?));
    }
    let (operator, numbers) = text.split_at(text.find(|letter: char| letter.is_ascii_digit() || letter == 'v')?);
    let prefix = Prefix::parse(numbers)?;
    Some(match operator.trim() {
        "" | "^" => prefix
            .through(prefix.shortened(prefix.numbers.iter().position(|&number| number != 0).map_or(3, |at| at + 1))),
        "~" => prefix.through(prefix.shortened(2)),
        "=" => prefix.through(Prefix { length: 3, ..prefix }),
        ">=" | "≥" => prefix.through(Prefix::EMPTY),
        "<" => between(Prefix::EMPTY.first(), prefix.first()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_number_that_is_not_zero_is_the_major_one() {
        let breaks = |(new, old): (&str, &str)| new.parse::<Version>().unwrap().is_breaking_after(old.parse().unwrap());
        assert_eq!(
            [("2.0.0-DEV", "1.9.0"), ("0.4.0", "0.3.9"), ("1.0.0", "0.9.0"), ("0.0.2", "0.0.1")].map(breaks),
            [true; 4]
        );
        assert_eq!([("1.6.0-dev", "1.5.0"), ("0.3.9", "0.3.1"), ("1.9.0", "2.0.0")].map(breaks), [false; 3]);
    }

    fn holds(range: &Versions, inside: &[&str], outside: &[&str]) -> bool {
        let contains = |text: &&str| range.contains(&text.parse::<Version>().unwrap());
        inside.iter().all(contains) && !outside.iter().any(contains) && !range.contains(&Version::ABSENT)
    }

    #[test]
    fn compat_entries_mean_what_they_do_to_pkg() {
        let cases: &[(&str, &[&str], &[&str])] = &[
            ("1.2", &["1.2.0", "1.99.0", "1.2.0-DEV"], &["1.1.9", "2.0.0"]),
            ("0.2.3", &["0.2.3", "0.2.9"], &["0.2.2", "0.3.0"]),
            ("^0.0.3", &["0.0.3", "0.0.3+1"], &["0.0.4"]),
            ("0.0", &["0.0.9"], &["0.1.0"]),
            ("0", &["0.9.0"], &["1.0.0"]),
            ("~1.2.3", &["1.2.9"], &["1.3.0"]),
            ("~1", &["1.9.0"], &["2.0.0"]),
            ("= 1.2", &["1.2.0"], &["1.2.1"]),
            ("≥ 1.2", &["7.0.0"], &["1.1.0"]),
            ("<0.0.1, 1", &["0.0.0", "1.5.0"], &["0.0.1", "2.0.0"]),
            ("0.2 - 1.4", &["0.2.0", "1.4.9"], &["1.5.0"]),
        ];
        for (text, inside, outside) in cases {
            assert!(holds(&compat(text).unwrap(), inside, outside), "{text}");
        }
        assert!(compat("1.x").is_err() && compat("> 1").is_err() && compat("").is_err());
    }

    #[test]
    fn a_registry_range_is_not_a_compat_entry() {
        assert!(holds(&registry_range("1.2").unwrap(), &["1.2.7"], &["1.3.0"]));
        assert!(holds(&registry_range("0.5.3-0").unwrap(), &["0.9.0"], &["0.5.2", "1.0.0"]));
        assert!(holds(&registry_range("1.1 - *").unwrap(), &["9.0.0"], &["1.0.0"]));
        assert!(holds(&registry_range("*").unwrap(), &["0.0.0"], &[]));
    }

    #[test]
    fn rebuilds_sort_by_number_after_the_plain_version() {
        let versions =
            ["1.2.3", "1.2.3+0", "1.2.3+2", "1.2.3+10", "1.2.4"].map(|text| text.parse::<Version>().unwrap());
        assert!(versions.is_sorted_by(|a, b| a < b));
        assert_eq!(versions[3].to_string(), "1.2.3+10");
    }
}
