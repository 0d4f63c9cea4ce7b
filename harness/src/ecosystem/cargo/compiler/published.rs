//! The builds that Rust's CI publishes of each merge and each try, where cargo-bisect-rustc finds them.

use std::env::consts::ARCH;
use std::time::{Duration, UNIX_EPOCH};

use super::nightly;
use super::release::{self, server};
use crate::config::Variant;
use crate::fault::Fault;
use crate::host::{FetchError, Host};
use crate::model::AssertionKind;
use crate::toolchain::{Download, WantedBuild};

const SERVER: &str = "https://ci-artifacts.rust-lang.org";
const PLAIN: &str = "rustc-builds";
/// With LLVM's assertions, and since June 2025 with rustc's too.
const WITH_ASSERTIONS: &str = "rustc-builds-alt";

pub fn find(host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<Vec<Download>>, Fault> {
    let builds = match wanted.assertions.contains(&AssertionKind::Llvm) {
        true => WITH_ASSERTIONS,
        false if wanted.assertions.is_empty() => PLAIN,
        false => return Ok(None),
    };
    let channel = match wanted.file("src/ci/channel")? {
        Some(channel) if channel == "stable" => wanted.file("src/version")?.unwrap_or(channel),
        channel => channel.unwrap_or_else(|| "nightly".to_owned()),
    };
    let folder = format!("{}/{builds}/{}", wanted.mirror.unwrap_or(SERVER), wanted.commit);
    match components(host, &folder, &channel, wanted.needs_linter)? {
        None if builds == PLAIN && channel == "nightly" => as_nightly(host, wanted),
        found => Ok(found),
    }
}

/// A merge's build expires, unless it became a nightly. That is dated one or two days after its commit.
fn as_nightly(host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<Vec<Download>>, Fault> {
    for folder in next_nightlies(wanted)? {
        if nightly::commit(host, &folder, wanted.mirror)?.as_deref() == Some(wanted.commit) {
            let folder = format!("{}/{folder}", server(wanted.mirror));
            return Ok(components(host, &folder, "nightly", wanted.needs_linter)?);
        }
    }
    Ok(None)
}

/// The folders of the two days after the commit.
fn next_nightlies(wanted: &WantedBuild<'_>) -> Result<[String; 2], Fault> {
    let seconds = wanted.repository.text(&["log", "-1", "--no-show-signature", "--format=%ct", wanted.commit])?;
    let committed = UNIX_EPOCH + Duration::from_secs(seconds.parse::<u32>()?.into());
    Ok([1, 2].map(|days| format!("dist/{}", nightly::date(committed + nightly::DAY * days))))
}

pub fn nightly_after(host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<String>, Fault> {
    if !wanted.assertions.is_empty() {
        return Ok(None);
    }
    let commits = next_nightlies(wanted)?.into_iter().map(|folder| nightly::commit(host, &folder, wanted.mirror));
    Ok(commits.filter_map(Result::transpose).next().transpose()?)
}

/// A nightly has no assertions, but the merge that it was made of has a build with them.
pub fn nightly_with_assertions(
    host: &Host,
    variant: &Variant,
    folder: &str,
    mirror: Option<&str>,
) -> Result<Vec<Download>, Fault> {
    let commit = nightly::commit(host, folder, mirror)?;
    let commit = commit.ok_or_else(|| variant.source.mistake(format!("there is no Rust {}", variant.source.value)))?;
    let folder = format!("{}/{WITH_ASSERTIONS}/{commit}", mirror.unwrap_or(SERVER));
    let parts = components(host, &folder, "nightly", variant.needs_linter)?;
    parts.ok_or_else(|| {
        let mistake = variant.source.mistake(format!("CI has no build of {commit:.10} with assertions for {ARCH}"));
        mistake.help(format!("it keeps them for 168 days. Build it from `git`, with `rev = \"{commit}\"`")).into()
    })
}

/// The components in `folder`, if it has them all.
fn components(
    host: &Host,
    folder: &str,
    channel: &str,
    needs_linter: bool,
) -> Result<Option<Vec<Download>>, FetchError> {
    let url = |name| format!("{folder}/{name}-{channel}-{ARCH}-unknown-linux-gnu.tar.xz");
    let urls = Vec::from_iter(release::components(needs_linter).map(url));
    for url in &urls {
        if !host.is_published(url)? {
            return Ok(None);
        }
    }
    Ok(Some(urls.into_iter().map(Download::without_checksum).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::git::{self, Repository};
    use crate::model::Location;

    /// A mirror that has a nightly on these days of January 2025, whose commit is the day's number.
    fn mirror(days: &'static [&str]) -> String {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let day = days.iter().find(|day| request.url().starts_with(&format!("/dist/2025-01-{day}/")));
                let answer = tiny_http::Response::from_string(*day.unwrap_or(&""));
                request.respond(answer.with_status_code(if day.is_some() { 200 } else { 404 })).unwrap();
            }
        });
        url
    }

    #[test]
    fn a_search_has_the_days_with_a_nightly_in_either_direction() {
        let (store, mirror) = (tempfile::tempdir().unwrap(), mirror(&["01", "02", "04", "05", "09"]));
        let host = Host::silent(store.path());
        let days = |ends| {
            nightly::between(&host, ends, Some(&mirror))
                .unwrap()
                .map(|names| names.join(" ").replace("nightly-2025-01-", ""))
        };
        assert_eq!(days(["nightly-2025-01-01", "nightly-2025-01-05"]).unwrap(), "01 02 04 05");
        assert_eq!(days(["nightly-2025-01-09", "nightly-2025-01-02"]).unwrap(), "09 05 04 02");
        assert_eq!(days(["1.80.0", "nightly-2025-01-05"]), None);
    }

    #[test]
    fn the_next_nightly_stands_in_for_a_commit_unless_that_is_to_have_assertions() {
        let (folder, mirror) = (tempfile::tempdir().unwrap(), mirror(&["02", "04", "05"]));
        let host = Host::silent(&folder.path().join("store"));
        let commit =
            ["-c", "user.name=a", "-c", "user.email=a@a.invalid", "commit", "-q", "--allow-empty", "-m", "Merge"];
        for arguments in [&["init", "-q"][..], &commit] {
            let mut command = git::command(folder.path());
            assert!(
                command.args(arguments).env("GIT_COMMITTER_DATE", "2025-01-02T12:00:00Z").status().unwrap().success()
            );
        }
        let repository = &Repository::at(&host, &Location::Local(folder.path().to_owned())).unwrap();
        let after = |kinds: &[AssertionKind]| {
            let assertions = kinds.iter().copied().collect();
            nightly_after(
                &host,
                &WantedBuild { repository, commit: "HEAD", assertions, mirror: Some(&mirror), needs_linter: false },
            )
            .unwrap()
        };
        assert_eq!([after(&[]), after(&[AssertionKind::Llvm])], [Some("04".to_owned()), None]);
    }
}
