//! Which artifacts of a package one Julia needs.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::project::{ProjectError, read_toml};
use crate::host::tree::TreeHash;
use crate::model::OneOrMany;

/// A platform's tags, such as `os` and `arch`.
pub type Platform = BTreeMap<String, String>;

/// An entry of `Artifacts.toml`: a tree of binaries or data, with its downloads and the platform that it is for.
#[derive(Debug, Clone, Deserialize)]
pub struct Artifact {
    #[serde(rename = "git-tree-sha1")]
    pub tree: TreeHash,
    #[serde(default)]
    pub download: Vec<Mirror>,
    #[serde(default)]
    pub lazy: bool,
    #[serde(flatten)]
    tags: toml::Table,
}

/// One address from which an artifact's tarball can be downloaded, with its checksum.
#[derive(Debug, Clone, Deserialize)]
pub struct Mirror {
    pub url: String,
    pub sha256: Option<String>,
}

/// The artifacts that the package in `folder` needs in order to load, by name. For a binary
/// wrapper that includes the lazy ones, since loading it downloads them.
///
/// A package may refine the platform by running code, which is not done while the network is at hand. So a lazy
/// artifact with a further tag is left for the step to ask its server for, and of the others all are taken.
pub fn needed(folder: &Path, is_wrapper: bool, platform: &Platform) -> Result<Vec<(String, Artifact)>, ProjectError> {
    let is_loaded = |artifact: &Artifact| !artifact.lazy || (is_wrapper && !artifact.has_further_tags(platform));
    let mut artifacts = listed(folder)?;
    artifacts.retain(|(_, artifact)| is_loaded(artifact) && !artifact.download.is_empty() && artifact.suits(platform));
    Ok(artifacts)
}

/// All of them, for any platform.
pub fn listed(folder: &Path) -> Result<Vec<(String, Artifact)>, ProjectError> {
    let listed: BTreeMap<String, OneOrMany<Artifact>> = read_toml(folder, "Artifacts.toml")?.unwrap_or_default();
    let each = listed.iter().flat_map(|(name, all)| all.as_slice().iter().map(|one| (name.clone(), one.clone())));
    Ok(each.collect())
}

impl Artifact {
    fn has_further_tags(&self, platform: &Platform) -> bool {
        self.tags.iter().any(|(tag, value)| value.is_str() && !platform.contains_key(tag))
    }

    fn suits(&self, platform: &Platform) -> bool {
        self.tags.iter().filter_map(|(tag, value)| Some((tag.as_str(), value.as_str()?))).all(|(tag, value)| {
            let numbers = |text: &str| text.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
            match (tag, platform.get(tag)) {
                ("sanitize", None) => false,
                (_, None) => true,
                ("julia_version", Some(ours)) => numbers(value).iter().take(2).eq(numbers(ours).iter().take(2)),
                ("llvm_version", Some(ours)) => numbers(value).first() == numbers(ours).first(),
                ("libstdcxx_version", Some(ours)) => numbers(value) <= numbers(ours),
                (_, Some(ours)) => ours == value,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_artifacts_that_loading_takes_on_this_platform_are_needed() {
        let entry = |name: &str, tags: &str| {
            format!("[[{name}]]\ngit-tree-sha1 = \"{}\"\n{tags}\n[[{name}.download]]\nurl = \"u\"\n", "0".repeat(40))
        };
        let entries = [
            entry("anywhere", ""),
            entry("here", "os = \"linux\"\njulia_version = \"1.10.0\"\nlibstdcxx_version = \"3.4.9\""),
            entry("refined", "os = \"linux\"\nmpi = \"mpich\""),
            entry("lazy", "lazy = true\nllvm_version = \"15.asserts\""),
            entry("llvm", "lazy = true\nllvm_version = \"16\""),
            entry("gpu", "lazy = true\ncuda = \"12\""),
            entry("cpu", "lazy = true\ngpu = \"none\""),
            entry("mac", "os = \"macos\""),
            entry("old", "julia_version = \"1.1.0\""),
            entry("sanitized", "sanitize = \"memory\""),
        ];
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("Artifacts.toml"), entries.concat()).unwrap();
        let tags =
            [("os", "linux"), ("julia_version", "1.10.4"), ("libstdcxx_version", "3.4.30"), ("llvm_version", "15.0.7")];
        let platform = tags.map(|(tag, value)| (tag.to_owned(), value.to_owned())).into();
        let names = |is_wrapper| {
            Vec::from_iter(needed(folder.path(), is_wrapper, &platform).unwrap().into_iter().map(|(name, _)| name))
        };
        assert_eq!(names(false), ["anywhere", "here", "refined"]);
        assert_eq!(names(true), ["anywhere", "here", "lazy", "refined"]);
    }
}
