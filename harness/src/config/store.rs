//! `[store]`: the remote behind the local store, and whether a command may write to it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::EnumString;

use super::Spanned;
use super::file::File;
use super::limits::Size;
use crate::fault::{Fault, Mistake};
use crate::store::Address;

const REMOTE: &str = "PKGEVAL_REMOTE";
const MODE: &str = "PKGEVAL_REMOTE_MODE";

/// The `[store]` table.
#[derive(Debug, Clone, Default)]
pub struct StoreSettings {
    remote: Option<Address>,
    mode: Option<RemoteMode>,
    /// In bytes.
    pub max_run_size: Option<u64>,
}

/// What a command does with the remote.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, EnumString, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RemoteMode {
    ReadWrite,
    ReadOnly,
    Off,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Raw {
    /// "s3://BUCKET/PREFIX", or a folder on a shared file system.
    remote: Option<Spanned<String>>,
    /// A pull request's run does not write, whatever this says.
    mode: Option<RemoteMode>,
    /// How much a large run of crates keeps of what it no longer needs. The default is "50GiB", or half of the free space.
    max_run_size: Option<Size>,
}

impl Raw {
    pub(super) fn validate(self, file: &File) -> Result<StoreSettings, Fault> {
        let read = |text: Spanned<String>| {
            address(text.get_ref(), |path| file.locate(path)).map_err(|mistake| mistake.at(file.place(text.span())))
        };
        let max_run_size = self.max_run_size.map(|size| size.0);
        Ok(StoreSettings { remote: self.remote.map(read).transpose()?, mode: self.mode, max_run_size })
    }
}

impl StoreSettings {
    /// With the variables that `variable` gives, which come before the file.
    pub fn in_effect(
        &self,
        is_pull_request: bool,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<(Option<Address>, RemoteMode), Fault> {
        // A workflow's secret that is not set gives an empty variable.
        let variable = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let mode = match (variable(MODE), self.mode) {
            (Some(text), _) => text.trim().parse().map_err(|_| {
                Mistake::new(format!("{MODE} is `{text}`")).help("it can be `read-write`, `read-only` or `off`")
            })?,
            // The change under review may have written the file.
            (None, None | Some(RemoteMode::ReadWrite)) if is_pull_request => RemoteMode::ReadOnly,
            (None, mode) => mode.unwrap_or(RemoteMode::ReadWrite),
        };
        let here = std::env::current_dir()?;
        let named = variable(REMOTE).map(|text| {
            address(&text, |path| here.join(path)).map_err(|mistake| mistake.help(format!("this is {REMOTE}")))
        });
        let remote = named.transpose()?.or_else(|| self.remote.clone());
        Ok((if mode == RemoteMode::Off { None } else { remote }, mode))
    }
}

fn address(text: &str, locate: impl Fn(&str) -> PathBuf) -> Result<Address, Mistake> {
    let text = text.trim();
    let refusal = || Mistake::new(format!("a remote is `s3://BUCKET/PREFIX` or a folder, not `{text}`"));
    let folder = |path: PathBuf| Address::Folder(path.components().collect());
    let Some((scheme, rest)) = text.split_once("://") else {
        return if text.is_empty() || text.starts_with("s3:") { Err(refusal()) } else { Ok(folder(locate(text))) };
    };
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name =
        !bucket.is_empty() && bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter));
    match scheme.to_ascii_lowercase().as_str() {
        "s3" if rest.contains('@') && bucket.contains([':', '@']) => Err(Mistake::new(
            "a remote's address takes no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        )),
        "s3" if is_name => {
            Ok(Address::Bucket { bucket: bucket.to_owned(), prefix: prefix.trim_matches('/').to_owned() })
        }
        "s3" | "http" | "https" if !bucket.is_empty() => Err(Mistake::new(format!(
            "a remote is `s3://BUCKET/PREFIX`, not `{text}`; the server goes in AWS_ENDPOINT_URL"
        ))),
        "file" => url::Url::parse(text).ok().and_then(|url| url.to_file_path().ok()).map(folder).ok_or_else(refusal),
        _ => Err(refusal()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_type_it_or_refused_with_the_cause() {
        let read = |text| match address(text, |path| PathBuf::from("/project").join(path)) {
            Ok(address) => address.to_string(),
            Err(mistake) => Fault::from(mistake).describe(),
        };
        for (text, expected) in [
            (" S3://cache/julia/nightly/ ", "s3://cache/julia/nightly"),
            ("s3://cache", "s3://cache"),
            ("./shared/", "/project/shared"),
            ("file:///mnt/a%20b", "/mnt/a b"),
        ] {
            assert_eq!(read(text), expected);
        }
        for (text, cause) in [
            ("s3://id:se/cret@cache/a", "takes no credentials"),
            ("https://minio.example.org/cache", "AWS_ENDPOINT_URL"),
            ("s3://localhost:9000/cache", "AWS_ENDPOINT_URL"),
            ("s3:/cache", "or a folder"),
            ("gs://cache", "or a folder"),
            ("", "or a folder"),
        ] {
            assert!(read(text).contains(cause), "{text}: {}", read(text));
        }
    }

    #[test]
    fn only_a_variable_lets_a_pull_requests_run_write() {
        use RemoteMode::*;
        let mode = |in_file, is_pull_request, variable: &str| {
            let settings = StoreSettings { mode: in_file, ..StoreSettings::default() };
            settings.in_effect(is_pull_request, |name| (name == MODE).then(|| variable.to_owned())).unwrap().1
        };
        assert_eq!([mode(None, false, ""), mode(Some(ReadOnly), false, "")], [ReadWrite, ReadOnly]);
        assert_eq!(
            [mode(None, true, ""), mode(Some(ReadWrite), true, ""), mode(Some(Off), true, "")],
            [ReadOnly, ReadOnly, Off]
        );
        assert_eq!(mode(None, true, "read-write"), ReadWrite);
    }
}
