//! A Pkg server's `auth.toml`, which is read and renewed as Pkg's protocol says. No container gets it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use fs_err as fs;
use serde::Deserialize;

use crate::bounds;
use crate::host::{FetchError, Host};

/// A token is renewed when it has fewer seconds left.
const LEAST_LIFE: f64 = 600.0;

/// Why there is no token that a server accepts. No message repeats what a file holds.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("it wants a login, and there is no {}", .0.display())]
    Missing(PathBuf),
    #[error("it refuses the token in {}", .0.display())]
    Refused(PathBuf),
    #[error("it wants a login, and a token is sent only over HTTPS")]
    Insecure,
    #[error("{0} is not a TOML file with an `access_token`")]
    Invalid(String),
    #[error("the token cannot be renewed")]
    Renewal(#[source] Box<FetchError>),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Where the token for one server is kept.
pub struct Login {
    file: PathBuf,
    is_secure: bool,
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    /// In seconds since 1970, and since the file was written.
    expires_at: Option<f64>,
    expires_in: Option<f64>,
    refresh_url: Option<String>,
    refresh_token: Option<String>,
}

impl Login {
    pub fn at(server: &str) -> Self {
        let named = std::env::var_os("JULIA_DEPOT_PATH").and_then(|depots| std::env::split_paths(&depots).next());
        let (named, home) = (named.filter(|depot| depot != Path::new("")), dirs::home_dir().unwrap_or_default());
        let depot = named.unwrap_or_else(|| "~/.julia".into());
        let depot = depot.strip_prefix("~").map_or(depot.clone(), |below| home.join(below));
        // Older Julias leave the colon before a port as it is.
        let name = server.split('/').nth(2).unwrap_or_default().rsplit('@').next().unwrap_or_default();
        let [new, old] = [&name.replace(':', "_"), name].map(|name| depot.join("servers").join(name).join("auth.toml"));
        Self { file: if old.exists() && !new.exists() { old } else { new }, is_secure: is_secure(server) }
    }

    /// It is renewed if it is about to expire, or is the one that the server has `rejected`.
    pub fn token(&self, host: &Host, rejected: Option<&str>) -> Result<Option<String>, LoginError> {
        if !self.is_secure || !self.file.exists() {
            return Ok(None);
        }
        // A refresh token may be good only once.
        let _alone = host.store.exclusive("login")?;
        let tokens: Tokens = read(&self.file, &self.file.display().to_string())?;
        let written = seconds(fs::metadata(&self.file)?.modified()?);
        let mut ends = tokens.expires_at.into_iter().chain(tokens.expires_in.map(|life| written + life));
        let is_rejected = rejected == Some(&tokens.access_token);
        let is_due = is_rejected || ends.any(|end| end < seconds(SystemTime::now()) + LEAST_LIFE);
        match tokens.refresh_url.filter(|url| is_secure(url)).zip(tokens.refresh_token) {
            Some((url, token)) if is_due => match self.renew(host, &url, &token) {
                // The old one may do a little longer.
                Err(LoginError::Renewal(_)) if !is_rejected => Ok(Some(tokens.access_token)),
                renewed => renewed.map(Some),
            },
            _ => Ok(Some(tokens.access_token)),
        }
    }

    /// For a server that has answered 401.
    pub fn refusal(&self) -> LoginError {
        match (self.is_secure, self.file.exists()) {
            (false, _) => LoginError::Insecure,
            (true, false) => LoginError::Missing(self.file.clone()),
            (true, true) => LoginError::Refused(self.file.clone()),
        }
    }

    fn renew(&self, host: &Host, url: &str, refresh_token: &str) -> Result<String, LoginError> {
        // It is made beside the old file, and only its owner may read it.
        let mut new = tempfile::NamedTempFile::new_in(self.file.parent().unwrap_or(&self.file))?;
        let download = host.download_with(Some(refresh_token), bounds::TEXT, url, new.path());
        download.map_err(|error| LoginError::Renewal(Box::new(error)))?;
        let name = "the answer to its renewal";
        let (tokens, mut all): (Tokens, toml::Table) = (read(new.path(), name)?, read(new.path(), name)?);
        // The server's clock may differ from ours.
        all.extend(
            tokens.expires_in.map(|life| ("expires_at".to_owned(), (seconds(SystemTime::now()) + life).floor().into())),
        );
        new.as_file().set_len(0)?;
        new.write_all(all.to_string().as_bytes())?;
        new.persist(&self.file).map_err(io::Error::from)?;
        Ok(tokens.access_token)
    }
}

fn read<T: serde::de::DeserializeOwned>(file: &Path, name: &str) -> Result<T, LoginError> {
    toml::from_slice(&bounds::TEXT.read(file)?).map_err(|_| LoginError::Invalid(name.to_owned()))
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn is_secure(url: &str) -> bool {
    url::Url::parse(url)
        .is_ok_and(|url| url.scheme() == "https" || matches!(url.host_str(), Some("localhost" | "127.0.0.1")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_goes_only_over_https_or_to_this_machine() {
        let urls = ["https://a.invalid", "http://localhost:80/x", "http://a.invalid", "http://localhost.a.invalid"];
        assert_eq!(urls.map(super::is_secure), [true, true, false, false]);
    }
}
