//! The builds that Julia's CI publishes. The layout is that of `utilities/build_envs.sh` in
//! JuliaCI/julia-buildkite.

use std::env::consts::ARCH;

use strum::IntoEnumIterator;

use super::release::RELEASES;
use crate::config::Variant;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::AssertionKind;
use crate::toolchain::{Download, WantedBuild};

const NIGHTLIES: &str = "https://julialangnightlies-s3.julialang.org";
/// Where CI first puts a build: of a pull request, of a branch, and of a commit that was asked for.
const STAGING: [&str; 3] = [
    "https://julialang-ephemeral-pr.s3.amazonaws.com",
    "https://julialang-ephemeral-ci.s3.amazonaws.com",
    "https://julialang-ephemeral-request.s3.amazonaws.com",
];
const PLAIN: &str = "linux";
/// With both kinds.
const WITH_ASSERTIONS: &str = "linuxassert";

/// The newest build of master.
pub fn latest(variant: &Variant, mirror: Option<&str>) -> Result<Download, Fault> {
    let os = if variant.assertions.value.is_empty() { PLAIN } else { WITH_ASSERTIONS };
    if os == WITH_ASSERTIONS && ARCH != "x86_64" {
        let mistake = variant.source.mistake(format!("Julia has no nightly build with assertions for {ARCH}"));
        return Err(mistake.help("build the compiler from `git`").into());
    }
    let server = mirror.unwrap_or(NIGHTLIES);
    Ok(Download::without_checksum(format!("{server}/bin/{os}/{ARCH}/julia-latest-{os}-{ARCH}.tar.gz")))
}

pub fn find(host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<Vec<Download>>, Fault> {
    let os = match wanted.assertions.len() {
        0 => PLAIN,
        count if count == AssertionKind::iter().len() => WITH_ASSERTIONS,
        _ => return Ok(None),
    };
    let Some(version) = wanted.file("VERSION")?.and_then(|text| text.parse().ok()) else { return Ok(None) };
    let tagged = wanted.repository.resolve(&format!("refs/tags/v{version}"), "commit")?;
    for url in addresses(wanted.commit, &version, tagged.as_deref() == Some(wanted.commit), [os, ARCH], wanted.mirror) {
        if host.is_published(&url)? {
            return Ok(Some(vec![Download::without_checksum(url)]));
        }
    }
    Ok(None)
}

/// Where a build may be, the best first. A tag's build comes before its branch's, since only it knows its version.
fn addresses(
    commit: &str,
    version: &semver::Version,
    is_tagged: bool,
    [os, arch]: [&str; 2],
    mirror: Option<&str>,
) -> Vec<String> {
    let series = format!("{}.{}", version.major, version.minor);
    let [of_tag, of_commit] = [&*version.to_string(), &commit[..10]].map(|id| format!("julia-{id}-{os}-{arch}.tar.gz"));
    let mut places = Vec::new();
    if is_tagged {
        let folder = if arch == "x86_64" { "x64" } else { arch };
        places.extend((os == PLAIN).then(|| (RELEASES, format!("{os}/{folder}/{series}/{of_tag}"))));
        places.push((NIGHTLIES, format!("{os}/{arch}/{series}/{of_tag}")));
    }
    places.push((NIGHTLIES, format!("{os}/{arch}/{series}/{of_commit}")));
    places.extend(STAGING.map(|server| (server, format!("{commit}/{of_commit}"))));
    let mut urls =
        Vec::from_iter(places.iter().map(|(server, path)| format!("{}/bin/{path}", mirror.unwrap_or(server))));
    urls.dedup();
    urls
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn a_commit_is_looked_for_among_the_nightlies_and_then_among_pull_requests() {
        let urls = addresses(COMMIT, &"1.14.0-DEV".parse().unwrap(), false, [WITH_ASSERTIONS, "x86_64"], None);
        let file = "julia-0123456789-linuxassert-x86_64.tar.gz";
        assert_eq!(urls[0], format!("https://julialangnightlies-s3.julialang.org/bin/linuxassert/x86_64/1.14/{file}"));
        assert_eq!(urls[1], format!("https://julialang-ephemeral-pr.s3.amazonaws.com/bin/{COMMIT}/{file}"));
    }

    #[test]
    fn a_tag_is_its_release_and_a_mirror_stands_for_every_server() {
        let urls = addresses(COMMIT, &"1.13.0-rc2".parse().unwrap(), true, [PLAIN, "x86_64"], Some("http://mirror"));
        let expected = [
            "http://mirror/bin/linux/x64/1.13/julia-1.13.0-rc2-linux-x86_64.tar.gz",
            "http://mirror/bin/linux/x86_64/1.13/julia-1.13.0-rc2-linux-x86_64.tar.gz",
            "http://mirror/bin/linux/x86_64/1.13/julia-0123456789-linux-x86_64.tar.gz",
            &format!("http://mirror/bin/{COMMIT}/julia-0123456789-linux-x86_64.tar.gz"),
        ];
        assert_eq!(urls, expected);
    }
}
