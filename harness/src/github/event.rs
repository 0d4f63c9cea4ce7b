//! The event that started a workflow, and whether its sender may start a run.

use std::path::Path;

use reqwest::StatusCode;
use serde::Deserialize;

use super::client::{Client, variable};
use crate::bounds;
use crate::fault::{Fault, Mistake};
use crate::model::PullRequest;

/// The parts of an `issue_comment` or `pull_request` event that matter here.
#[derive(Deserialize)]
pub struct Event {
    action: Option<String>,
    repository: Repository,
    sender: User,
    comment: Option<Comment>,
    issue: Option<Issue>,
    pull_request: Option<Pull>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
    clone_url: String,
}

/// A GitHub account, of a person or a bot, as events and the API describe it.
#[derive(Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

/// A comment on a pull request, as events and the API describe it.
#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    /// A deleted account has none.
    pub user: Option<User>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Deserialize)]
struct Pull {
    number: u64,
    head: Branch,
    base: Branch,
}

#[derive(Clone, Deserialize)]
struct Branch {
    sha: String,
    #[serde(rename = "ref")]
    name: String,
}

/// A pull request on which a run may start.
pub struct Accepted {
    pub pull_request: PullRequest,
    pub clone_url: String,
    pub base_branch: String,
}

impl Event {
    pub fn read(file: &Path) -> Result<Self, Mistake> {
        let mistake = |why: String| Mistake::new(format!("{} is not a GitHub event: {why}", file.display()));
        let bytes = bounds::TEXT.read(file).map_err(|error| mistake(error.to_string()))?;
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| mistake(error.to_string()))
    }

    /// Whether it is about a pull request, and is no answer of ours and no change to an old comment.
    pub fn is_of_interest(&self) -> bool {
        match &self.comment {
            Some(comment) => {
                self.number().is_some()
                    && self.action.as_deref() == Some("created")
                    && !comment.body.starts_with(super::MARK)
            }
            None => self.pull_request.is_some() && self.action.as_deref() != Some("closed"),
        }
    }

    pub fn comment(&self) -> Option<&str> {
        self.comment.as_ref().map(|comment| comment.body.as_str())
    }

    fn number(&self) -> Option<u64> {
        let of_issue = self.issue.as_ref().filter(|issue| issue.pull_request.is_some()).map(|issue| issue.number);
        of_issue.or(self.pull_request.as_ref().map(|pull| pull.number))
    }

    /// Refuses a sender who has no write access.
    pub fn accept(&self, client: &Client<'_>) -> Result<Accepted, Fault> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let (repository, login) = (&self.repository.full_name, &self.sender.login);
        let may_write = match client
            .persist(|| client.get::<Access>(&format!("/repos/{repository}/collaborators/{login}/permission")))
        {
            // GitHub gives the role `maintain` as `write`, and `triage` as `read`.
            Ok(access) => ["admin", "write"].contains(&access.permission.as_str()),
            Err(refusal) if refusal.status == Some(StatusCode::NOT_FOUND) => false,
            Err(refusal) => return Err(refusal.into()),
        };
        if !may_write {
            return Err(Mistake::new(format!("{login} has no write access to {repository}, so nothing is run")).into());
        }
        let pull = match &self.pull_request {
            Some(pull) => pull.clone(),
            None => client
                .persist(|| client.get(&format!("/repos/{repository}/pulls/{}", self.number().unwrap_or_default())))?,
        };
        let job = variable("GITHUB_RUN_ID").map(|id| format!("{}/{repository}/actions/runs/{id}", super::server()));
        let request = self.comment.as_ref().map(|comment| comment.id);
        Ok(Accepted {
            pull_request: PullRequest {
                repository: repository.clone(),
                number: pull.number,
                head: pull.head.sha,
                request,
                job,
            },
            clone_url: self.repository.clone_url.clone(),
            base_branch: pull.base.name,
        })
    }
}
