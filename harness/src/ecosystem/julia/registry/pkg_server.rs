//! The Pkg server that this machine uses.

use std::path::Path;

use super::login::{Login, LoginError};
use crate::bounds::{self, Bound};
use crate::host::{FetchError, Host};
use crate::model::without_credentials;

pub const SERVER_VARIABLE: &str = "JULIA_PKG_SERVER";
const PUBLIC_SERVER: &str = "https://pkg.julialang.org";

/// A server that offers registries, packages and artifacts over Pkg's protocol.
pub struct PkgServer {
    pub url: String,
    /// Whether the user named it. The public one is not asked about a private registry's packages.
    pub is_chosen: bool,
}

impl PkgServer {
    /// As Pkg reads its variable: empty means none, and the scheme may be left out.
    pub fn from_environment() -> Option<Self> {
        let Ok(named) = std::env::var(SERVER_VARIABLE) else {
            return Some(Self { url: PUBLIC_SERVER.to_owned(), is_chosen: false });
        };
        let scheme = if named.contains("://") { "" } else { "https://" };
        (!named.is_empty()).then(|| Self { url: format!("{scheme}{}", named.trim_end_matches('/')), is_chosen: true })
    }

    /// Its list of registries.
    pub fn registries(&self, host: &Host) -> Result<String, FetchError> {
        let file = host.store.scratch_path();
        self.download_within(host, bounds::TEXT, "/registries", file.path())?;
        Ok(fs_err::read_to_string(file.path())?)
    }

    /// `path` starts with a slash.
    pub fn download(&self, host: &Host, path: &str, file: &Path) -> Result<(), FetchError> {
        self.download_within(host, bounds::ARCHIVE, path, file)
    }

    fn download_within(&self, host: &Host, bound: Bound, path: &str, file: &Path) -> Result<(), FetchError> {
        let (url, login) = (format!("{}{path}", self.url), Login::at(&self.url));
        let refused =
            |error: LoginError| FetchError::Login { url: without_credentials(&self.url), source: error.into() };
        let token = |rejected: Option<&str>| login.token(host, rejected).map_err(refused);
        let first = token(None)?;
        match host.download_with(first.as_deref(), bound, &url, file) {
            Err(error) if error.is_unauthorized() => {}
            done => return done,
        }
        let renewed = token(first.as_deref())?;
        match host.download_with(renewed.as_deref(), bound, &url, file) {
            Err(error) if error.is_unauthorized() => Err(refused(login.refusal())),
            done => done,
        }
    }
}
