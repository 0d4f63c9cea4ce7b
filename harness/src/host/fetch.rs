//! Downloads over HTTP, with this machine's proxies and certificate authorities.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use fs_err as fs;
use reqwest::header::{ETAG, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode};

use super::{Event, Host, Interrupted};
use crate::bounds::{self, Bound};
use crate::model::without_credentials;

const TRIES: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A server that asks for a longer pause gets this one.
const LONGEST_PAUSE: Duration = Duration::from_mins(2);

/// Why an HTTP download failed.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("{url} does not exist")]
    Absent { url: String },
    #[error("cannot download {url}")]
    Transfer { url: String, source: reqwest::Error, retry_after: Option<Duration> },
    #[error("cannot download {url}")]
    TooLarge { url: String, source: io::Error },
    #[error("cannot log in to {url}")]
    Login { url: String, source: Box<dyn std::error::Error + Send + Sync> },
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
            _ => Self::Transfer { url, source: source.without_url(), retry_after: None },
        }
    }

    /// Whether a public bucket lacks the file. S3 refuses to tell that from a file that is forbidden.
    pub fn is_missing(&self) -> bool {
        match self {
            Self::Transfer { source, retry_after: None, .. } => source.status() == Some(StatusCode::FORBIDDEN),
            other => matches!(other, Self::Absent { .. }),
        }
    }

    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Transfer { source, .. } if source.status() == Some(StatusCode::UNAUTHORIZED))
    }

    /// Whether no connection could be made, as behind a firewall.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Transfer { source, .. } if source.is_connect())
    }

    fn retry_after(&self) -> Option<Duration> {
        if let Self::Transfer { retry_after, .. } = self { *retry_after } else { None }
    }

    fn may_pass(&self) -> bool {
        let busy = |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        self.retry_after().is_some()
            || matches!(self, Self::Transfer { source, .. } if !source.is_builder() && source.status().is_none_or(busy))
    }
}

/// Gives the response only if it is a success.
async fn send(request: RequestBuilder, url: &str) -> Result<Response, FetchError> {
    let response = request.send().await.map_err(|error| FetchError::transfer(url, error))?;
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    response.error_for_status().map_err(|error| {
        let mut error = FetchError::transfer(url, error);
        if let FetchError::Transfer { retry_after, .. } = &mut error {
            *retry_after = seconds.map(Duration::from_secs);
        }
        error
    })
}

impl Host {
    pub fn http(&self) -> Result<&Client, FetchError> {
        if let Some(client) = self.http.get() {
            return Ok(client);
        }
        crate::tls::choose_provider();
        let client = Client::builder()
            .user_agent(concat!("pkgeval/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_mins(3))
            .build()
            .map_err(FetchError::Client)?;
        Ok(self.http.get_or_init(|| client))
    }

    pub fn download(&self, url: &str, destination: &Path) -> Result<(), FetchError> {
        self.download_with(None, bounds::ARCHIVE, url, destination)
    }

    /// A `token` is not passed on where the server redirects to another.
    pub fn download_with(
        &self,
        token: Option<&str>,
        bound: Bound,
        url: &str,
        destination: &Path,
    ) -> Result<(), FetchError> {
        let client = self.http()?;
        self.with_retries(async || {
            let failed = |error| FetchError::transfer(url, error);
            let mut response = send(token.into_iter().fold(client.get(url), RequestBuilder::bearer_auth), url).await?;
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
        self.download_with(None, bounds::TEXT, url, &file)?;
        Ok(fs::read_to_string(file)?)
    }

    /// What the server says identifies the present content of `url`, if it says.
    pub fn entity_tag(&self, url: &str) -> Result<Option<String>, FetchError> {
        let client = self.http()?;
        self.with_retries(async || {
            let response = send(client.head(url), url).await?;
            Ok(response.headers().get(ETAG).and_then(|tag| tag.to_str().ok()).map(String::from))
        })
    }

    /// Whether a public bucket has `url`. A rate limit is an error, and never a no.
    pub fn is_published(&self, url: &str) -> Result<bool, FetchError> {
        match self.entity_tag(url) {
            Err(error) if error.is_missing() => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    fn with_retries<T>(&self, attempt: impl AsyncFn() -> Result<T, FetchError>) -> Result<T, FetchError> {
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(TRIES - 1);
        let as_asked = |error: &FetchError, pause: Option<Duration>| {
            pause.map(|pause| error.retry_after().unwrap_or(pause).min(LONGEST_PAUSE))
        };
        let tell = |error: &FetchError, pause: Duration| {
            if let FetchError::Transfer { url, retry_after: Some(_), .. } = error {
                self.tell(Event::Detail(&format!("the server of {url} is busy; waiting {} s", pause.as_secs())));
            }
        };
        self.wait((|| attempt()).retry(pauses).when(FetchError::may_pass).adjust(as_asked).notify(tell))?
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    /// A URL on loopback that gives these statuses in turn, each with one header and with `body`.
    fn serve(answers: &[(u16, &'static str)], body: &[u8]) -> String {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let (url, answers, body) = (format!("http://{}/file", server.server_addr()), answers.to_vec(), body.to_vec());
        std::thread::spawn(move || {
            for (status, header) in answers {
                let response = tiny_http::Response::from_data(body.clone()).with_status_code(status);
                let header: tiny_http::Header = header.parse().unwrap();
                server.recv().unwrap().respond(response.with_header(header)).unwrap();
            }
        });
        url
    }

    #[test]
    fn a_tarball_that_is_served_as_encoded_arrives_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(b"a tarball").unwrap();
        let (packed, file) = (packed.finish().unwrap(), folder.path().join("file"));
        let url = serve(&[(200, "Content-Encoding: gzip")], &packed);
        Host::silent(&folder.path().join("store")).download(&url, &file).unwrap();
        assert_eq!(fs::read(file).unwrap(), packed);
    }

    #[test]
    fn a_refusal_means_missing_and_a_rate_limit_never_does() {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::silent(folder.path());
        let ask = |answers: &[_]| host.is_published(&serve(answers, b"")).ok();
        let (plain, at_once) = ("Server: S3", "Retry-After: 0");
        assert_eq!([200, 403, 404].map(|status| ask(&[(status, plain)])), [Some(true), Some(false), Some(false)]);
        assert_eq!(ask(&[(403, at_once), (200, plain)]), Some(true));
        assert_eq!([403, 429, 503].map(|status| ask(&[(status, at_once); TRIES])), [None; 3]);

        let started = Instant::now();
        assert_eq!(ask(&[(429, "Retry-After: 1"), (200, plain)]), Some(true));
        assert!(started.elapsed() >= Duration::from_secs(1));
    }
}
