//! The releases or the commits between two compilers.

use std::collections::{HashMap, HashSet};

use crate::config::{GitSource, Source, Variant, Written};
use crate::fault::{Fault, Mistake};
use crate::host::Host;
use crate::host::git::Repository;
use crate::model::{DIRTY, short_revision};

/// The search needs memory by the square of this.
const MOST_COMMITS: usize = 40_000;

/// Revisions in an order in which parents come first. It leads from the first to the last.
pub struct RevisionRange {
    /// Versions, names of nightlies, or commit ids.
    pub ids: Vec<String>,
    pub parents: Vec<Vec<usize>>,
    /// How many at its start lie before the range, the first included.
    pub before: usize,
    titles: HashMap<String, String>,
    /// The repository's web page.
    page: Option<String>,
    /// How every revision is built and run.
    pattern: Variant,
}

impl RevisionRange {
    /// From the version `good` to `bad`, which may be the older one.
    pub fn of_releases(
        pattern: &Variant,
        mut all: Vec<semver::Version>,
        [good, bad]: [&str; 2],
    ) -> Result<Self, Fault> {
        let (from, to): (semver::Version, semver::Version) = (good.parse()?, bad.parse()?);
        all.retain(|version| (&from).min(&to) < version && version < (&from).max(&to));
        all.sort_by(|a, b| if from < to { a.cmp(b) } else { b.cmp(a) });
        Ok(Self::in_a_row(pattern, [from].iter().chain(&all).chain([&to]).map(ToString::to_string).collect()))
    }

    /// Each of the `ids` can take the place of the `pattern`'s version.
    pub fn in_a_row(pattern: &Variant, ids: Vec<String>) -> Self {
        let parents = (0..ids.len()).map(|place| Vec::from_iter(place.checked_sub(1))).collect();
        Self { ids, parents, before: 1, titles: HashMap::new(), page: None, pattern: pattern.clone() }
    }

    /// From where the history of `good` meets that of `bad`. Each is the first of its names that the
    /// repository knows.
    pub fn of_commits(host: &Host, pattern: &Variant, git: &GitSource, ends: [&[String]; 2]) -> Result<Self, Fault> {
        let repository = Repository::at(host, &git.repository)?;
        let (good, bad) = (find(&repository, git, ends[0])?, find(&repository, git, ends[1])?);
        let base = repository.merge_base(&good, &bad)?.ok_or_else(|| {
            Mistake::new(format!("{good:.10} and {bad:.10} have no common history in {}", git.repository))
                .help("a shallow clone needs `git fetch --unshallow`")
        })?;
        let range = format!("{base}..{bad}");
        let log = repository.text(&[
            "log",
            "--no-show-signature",
            "--topo-order",
            "--reverse",
            "--format=%H %P%x00%s",
            &range,
            "--",
        ])?;
        let mut commits: Vec<(Vec<&str>, &str)> = log
            .lines()
            .filter_map(|line| line.split_once('\0'))
            .map(|(ids, title)| (ids.split_whitespace().collect(), title))
            .collect();
        let dirty = format!("{bad}{DIRTY}");
        if ends[1].contains(&dirty) {
            commits.push((vec![&dirty, &bad], "The uncommitted changes"));
        }
        if commits.is_empty() || commits.len() > MOST_COMMITS {
            let mistake = Mistake::new(format!("{} commits lead from {good:.10} to {bad:.10}", commits.len()));
            let help = format!("the baseline must be the older compiler, by at most {MOST_COMMITS} commits");
            return Err(mistake.help(help).into());
        }

        // A branch that was merged may have forked before the base.
        let mut known: HashSet<&str> = commits.iter().map(|(ids, _)| ids[0]).chain([&*base]).collect();
        let forks = commits.iter().flat_map(|(ids, _)| &ids[1..]).copied().filter(|id| known.insert(id));
        let mut ids: Vec<&str> = [&*base].into_iter().chain(forks).collect();
        let before = ids.len();
        ids.extend(commits.iter().map(|(ids, _)| ids[0]));
        let places: HashMap<&str, usize> = ids.iter().copied().zip(0..).collect();
        let mut parents = vec![Vec::new(); before];
        parents.extend(commits.iter().map(|(ids, _)| ids[1..].iter().map(|id| places[id]).collect()));
        Ok(Self {
            ids: ids.into_iter().map(String::from).collect(),
            parents,
            before,
            titles: commits.iter().map(|(ids, title)| (ids[0].to_owned(), (*title).to_owned())).collect(),
            page: repository.origin().as_deref().and_then(page),
            pattern: Variant { source: Written::nowhere(Source::Git(git.clone())), ..pattern.clone() },
        })
    }

    pub fn variant(&self, revision: usize) -> Variant {
        let (id, mut variant) = (&self.ids[revision], self.pattern.clone());
        (variant.name, variant.packed) = (short_revision(id), None);
        variant.source.value.pin(id);
        variant
    }

    /// The releases between two of its own that it does not have, as far as their numbers tell.
    pub fn untried(&self, first: usize, second: usize) -> Vec<String> {
        let ends = [first, second].map(|revision| self.ids[revision].parse::<semver::Version>());
        let [Ok(first), Ok(second)] = ends else { return Vec::new() };
        let mut missing = between((&first).min(&second), (&first).max(&second));
        missing.retain(|name| !self.ids.iter().any(|id| id == name || id.starts_with(&format!("{name}."))));
        missing
    }

    pub fn title(&self, revision: usize) -> Option<String> {
        self.titles.get(&self.ids[revision]).cloned()
    }

    pub fn link(&self, revision: usize) -> Option<String> {
        let id = &self.ids[revision];
        if id.ends_with(DIRTY) {
            return None;
        }
        self.page.as_ref().map(|page| format!("{page}/commit/{id}"))
    }
}

/// The series between two releases, and the earlier releases of the later one's.
fn between(older: &semver::Version, newer: &semver::Version) -> Vec<String> {
    const MOST: usize = 100;
    let semver::Version { major, minor, patch, .. } = newer;
    let series = if older.major == *major { older.minor + 1..*minor } else { 0..*minor };
    let first_patch = if (older.major, older.minor) == (*major, *minor) { older.patch + 1 } else { 0 };
    let series = series.map(|minor| format!("{major}.{minor}"));
    series.chain((first_patch..*patch).map(|patch| format!("{major}.{minor}.{patch}"))).take(MOST).collect()
}

fn find(repository: &Repository<'_>, git: &GitSource, names: &[String]) -> Result<String, Fault> {
    let known = || names.iter().find_map(|name| repository.resolve(name.trim_end_matches(DIRTY), "commit").transpose());
    if known().is_none() {
        repository.fetch_branches_and_tags()?;
    }
    let mistake = || Mistake::new(format!("{} has no commit or tag `{}`", git.repository, names.join("` or `")));
    Ok(known().ok_or_else(mistake)??)
}

/// Where GitHub, GitLab and their like show the repository that is cloned from `origin`.
fn page(origin: &str) -> Option<String> {
    let scp_like = || url::Url::parse(&format!("ssh://{}", origin.replacen(':', "/", 1))).ok();
    let url = if origin.contains("://") {
        url::Url::parse(origin).ok()?
    } else if origin.contains('@') {
        scp_like()?
    } else {
        return None;
    };
    let path = url.path().trim_end_matches('/').trim_end_matches(".git");
    match url.scheme() {
        "http" | "https" => Some(format!("{}{path}", url.origin().ascii_serialization())),
        "ssh" | "git" => Some(format!("https://{}{path}", url.host_str()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_releases_that_must_lie_between_two_are_known_from_their_numbers() {
        let between =
            |older: &str, newer: &str| super::between(&older.parse().unwrap(), &newer.parse().unwrap()).join(" ");
        assert_eq!(between("1.10.4", "1.12.1"), "1.11 1.12.0");
        assert_eq!(between("1.10.1", "1.10.4"), "1.10.2 1.10.3");
        assert_eq!(between("1.79.0", "1.80.0"), "");
    }

    #[test]
    fn a_page_has_no_credentials_and_a_folder_has_no_page() {
        for origin in
            ["https://me:token@example.org/a/b.git", "git@example.org:a/b.git", "ssh://git@example.org:22/a/b/"]
        {
            assert_eq!(super::page(origin).as_deref(), Some("https://example.org/a/b"));
        }
        assert_eq!(["/srv/julia", "file:///srv/julia"].map(super::page), [None, None]);
    }
}
