//! GitHub's REST API, with the pagination, rate limits and retries that it documents.

use std::time::{Duration, SystemTime};

use backon::{BlockingRetryable, ExponentialBuilder};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::fault::{Fault, Mistake, with_causes};
use crate::host::{Event, Host};
use crate::model::duration;

const TRIES: usize = 5;
/// What GitHub asks for after a secondary rate limit that names no time.
const SECONDARY_WAIT: Duration = Duration::from_mins(1);
/// The primary limit is reset every hour.
const LONGEST_WAIT: Duration = Duration::from_mins(61);

/// A request to GitHub that failed, with what was said and whether to try again.
#[derive(Debug, thiserror::Error)]
#[error("GitHub did not take {request}: {said}")]
pub struct Refusal {
    request: String,
    said: String,
    pub status: Option<StatusCode>,
    /// Where another try may help: after how long, or zero if GitHub does not say.
    wait: Option<Duration>,
}

/// An authenticated client for GitHub's REST API.
pub struct Client<'a> {
    pub host: &'a Host,
    http: &'a reqwest::Client,
    api: String,
    token: String,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl<'a> Client<'a> {
    pub fn from_environment(host: &'a Host) -> Result<Self, Fault> {
        let token = variable("GITHUB_TOKEN").or_else(|| variable("GH_TOKEN"));
        let token = token.ok_or_else(|| Mistake::new("GitHub needs a token").help("set GITHUB_TOKEN"))?;
        let api = variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".to_owned());
        Ok(Self { host, http: host.http()?, api: api.trim_end_matches('/').to_owned(), token })
    }

    /// Repeats `attempt` while that may help. A request that failed may still have had its effect, so
    /// what must happen only once has to look first, within `attempt`.
    pub fn persist<T>(&self, attempt: impl Fn() -> Result<T, Refusal>) -> Result<T, Refusal> {
        let may_pass = |refusal: &Refusal| refusal.wait.is_some_and(|wait| wait <= LONGEST_WAIT);
        // The pause is taken here, where it can be as long as GitHub asks.
        let pause = |refusal: &Refusal, least: Duration| {
            let wait = refusal.wait.unwrap_or_default().max(least);
            self.host.tell(Event::Warning(&format!("{refusal}; trying again in {}", duration(wait.as_secs_f64()))));
            self.host.pause(wait).ok();
        };
        let retries = attempt.retry(ExponentialBuilder::new().with_max_times(TRIES - 1)).sleep(drop);
        retries.when(|refusal| may_pass(refusal) && !self.host.is_interrupted()).notify(pause).call()
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Refusal> {
        self.send(Method::GET, path, None)
    }

    pub fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: Option<&Value>) -> Result<T, Refusal> {
        self.exchange(method, path, body).map(|(answer, _)| answer)
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Refusal> {
        let (mut items, mut next) = (Vec::new(), Some(format!("{path}?per_page=100")));
        while let Some(path) = next {
            let (page, headers): (Vec<T>, _) = self.exchange(Method::GET, &path, None)?;
            items.extend(page);
            let link = header(&headers, "link")
                .into_iter()
                .flat_map(|links| links.split(','))
                .find(|link| link.contains("rel=\"next\""));
            // The token goes to the API and nowhere else.
            let url = link.and_then(|link| link.split(['<', '>']).nth(1)?.strip_prefix(&self.api));
            next = url.filter(|path| path.starts_with('/')).map(String::from);
        }
        Ok(items)
    }

    /// It goes through after an interrupt too, so that a comment can say what happened.
    fn exchange<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<(T, HeaderMap), Refusal> {
        let name = format!("{method} {path}");
        let refusal = |said, status, wait| Refusal { request: name.clone(), said, status, wait };
        let mut request = self.http.request(method, format!("{}{path}", self.api)).bearer_auth(&self.token);
        request = request.header(ACCEPT, "application/vnd.github+json").header("X-GitHub-Api-Version", "2022-11-28");
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let answer = self.host.finish(async {
            let response = request.timeout(Duration::from_secs(30)).send().await?;
            Ok((response.status(), response.headers().clone(), response.bytes().await?))
        });
        let (status, headers, bytes) = answer.map_err(|error: reqwest::Error| {
            let wait = (!error.is_builder()).then_some(Duration::ZERO);
            refusal(with_causes(&error.without_url()), None, wait)
        })?;
        if status.is_success() {
            return serde_json::from_slice(&bytes)
                .map(|answer| (answer, headers))
                .map_err(|error| refusal(error.to_string(), None, None));
        }
        let message =
            serde_json::from_slice::<Value>(&bytes).ok().and_then(|error| Some(error["message"].as_str()?.to_owned()));
        let message = message.unwrap_or_default();
        Err(refusal(
            format!("{status} {message:.200}").trim().to_owned(),
            Some(status),
            wait(status, &headers, &message),
        ))
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn wait(status: StatusCode, headers: &HeaderMap, message: &str) -> Option<Duration> {
    let seconds = |name| header(headers, name)?.parse().ok().map(Duration::from_secs);
    let is_used_up = header(headers, "x-ratelimit-remaining") == Some("0");
    let reset = if is_used_up { seconds("x-ratelimit-reset") } else { None };
    let until_reset = reset.map(|reset| {
        reset.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()) + Duration::from_secs(1)
    });
    let is_limit = status == StatusCode::TOO_MANY_REQUESTS || message.contains("rate limit");
    match status {
        StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => {
            seconds("retry-after").or(until_reset).or(is_limit.then_some(SECONDARY_WAIT))
        }
        _ => status.is_server_error().then(|| seconds("retry-after").unwrap_or_default()),
    }
}
