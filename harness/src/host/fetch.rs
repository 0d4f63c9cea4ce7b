//! Downloads over HTTP, with this machine's proxies and certificate authorities.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use fs_err as fs;
use reqwest::{Client, StatusCode};

use super::{Host, Interrupted};
use crate::bounds::{self, Bound};
use crate::model::without_credentials;

const TRIES: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

/// Why an HTTP download failed.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{url} does not exist")]
    Absent { url: String },
    #[error("cannot download {url}")]
    Transfer { url: String, source: reqwest::Error },
    #[error("cannot download {url}")]
    TooLarge { url: String, source: io::Error },
    #[error("cannot set up downloads")]
    Client(#[source] reqwest::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl FetchError {
    fn transfer(url: &str, source: reqwest::Error) -> Self {
        let url = without_credentials(url);
        match source.status() {
            Some(StatusCode::NOT_FOUND | StatusCode::GONE) => Self::Absent { url },
            _ => Self::Transfer { url, source: source.without_url() },
        }
    }

    fn may_pass(&self) -> bool {
        let busy = |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        matches!(self, Self::Transfer { source, .. } if !source.is_builder() && source.status().is_none_or(busy))
    }
}

impl Host {
    pub fn http(&self) -> Result<&Client, FetchError> {
        if let Some(client) = self.http.get() {
            return Ok(client);
        }
        let client = Client::builder()
            .user_agent(concat!("pkgeval/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_mins(3))
            .build()
            .map_err(FetchError::Client)?;
        Ok(self.http.get_or_init(|| client))
    }

    pub fn download(&self, url: &str, destination: &Path) -> Result<(), FetchError> {
        self.download_within(bounds::ARCHIVE, url, destination)
    }

    fn download_within(&self, bound: Bound, url: &str, destination: &Path) -> Result<(), FetchError> {
        let client = self.http()?;
        self.with_retries(async || {
            let failed = |error| FetchError::transfer(url, error);
            let mut response =
                client.get(url).send().await.and_then(|response| response.error_for_status()).map_err(failed)?;
            let check = |size| {
                bound.check(size).map_err(|source| FetchError::TooLarge { url: without_credentials(url), source })
            };
            check(response.content_length().unwrap_or(0))?;
            let (mut file, mut size) = (fs::File::create(destination)?, 0);
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                size += chunk.len() as u64;
                check(size)?;
                file.write_all(&chunk)?;
            }
            Ok(())
        })
    }

    pub fn download_text(&self, url: &str) -> Result<String, FetchError> {
        let scratch = self.store.scratch()?;
        let file = scratch.path().join("download");
        self.download_within(bounds::TEXT, url, &file)?;
        Ok(fs::read_to_string(file)?)
    }

    /// What the server says identifies the present content of `url`, if it says.
    pub fn entity_tag(&self, url: &str) -> Result<Option<String>, FetchError> {
        let client = self.http()?;
        self.with_retries(async || {
            let response = client.head(url).send().await.and_then(|response| response.error_for_status());
            let response = response.map_err(|error| FetchError::transfer(url, error))?;
            Ok(response.headers().get(reqwest::header::ETAG).and_then(|tag| tag.to_str().ok()).map(String::from))
        })
    }

    fn with_retries<T>(&self, attempt: impl AsyncFn() -> Result<T, FetchError>) -> Result<T, FetchError> {
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(TRIES - 1);
        self.wait((|| attempt()).retry(pauses).when(FetchError::may_pass))?
    }
}
