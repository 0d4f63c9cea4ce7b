//! The one comment that answers a request, and the commit's status beside it.

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;
use serde_json::json;

use super::MARK;
use super::client::{Client, Refusal};
use super::event::{Comment, User};
use crate::host::Event;
use crate::judge::{self, Conclusion};
use crate::model::{PullRequest, Run, short_revision};
use crate::{report, secret};

/// Progress is shown soon, and then ever less often.
const FIRST_UPDATE: Duration = Duration::from_secs(2);
const SLOWEST_UPDATE: Duration = Duration::from_mins(10);
const LONGEST_DESCRIPTION: usize = 140;

/// The comment and the commit status through which a run reports on a pull request.
pub struct Answer<'a> {
    client: &'a Client<'a>,
    pull: &'a PullRequest,
    /// Tells its comment from all others.
    mark: String,
    comment: OnceLock<u64>,
}

impl<'a> Answer<'a> {
    pub fn new(client: &'a Client<'a>, pull: &'a PullRequest) -> Self {
        let request = pull.request.map(|id| format!("for {id} ")).unwrap_or_default();
        Self { client, pull, mark: format!("{MARK}{request}-->\n"), comment: OnceLock::new() }
    }

    /// Says that `work` has started, and then how far it is. Nothing that GitHub does can stop it.
    pub fn while_doing<T>(&self, work: impl FnOnce() -> T) -> T {
        let host = self.client.host;
        let running =
            |progress: &str| report::progress(&short_revision(&self.pull.head), progress, self.pull.job.as_deref());
        self.warn(self.client.persist(|| self.write(&running("Started"))));
        self.warn(self.set_status("pending", "Running"));
        let (done, is_done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let (mut pause, mut shown) = (FIRST_UPDATE, String::new());
                while is_done.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                    pause = SLOWEST_UPDATE.min(pause * 4);
                    if shown != host.progress() {
                        shown = host.progress();
                        // The next update is the retry.
                        self.warn(self.write(&running(&shown)));
                    }
                }
            });
            let _done = done;
            work()
        })
    }

    pub fn verdict(&self, run: &Run) -> Result<(), Refusal> {
        let state = match judge::conclusion(run) {
            Conclusion::AllClear => "success",
            Conclusion::Regression => "failure",
            Conclusion::None => "error",
        };
        let written = self.client.persist(|| self.write(&report::comment(run, report::COMMENT_BYTES)));
        written.and(self.set_status(state, &report::headline(run)))
    }

    /// For a run that gave no verdict, or with `started` unset, for a request that could not be read.
    pub fn failure(&self, message: &str, started: bool) {
        self.warn(self.client.persist(|| self.write(&report::failure(message, started, self.pull.job.as_deref()))));
        if started {
            self.warn(self.set_status("error", "The run gave no verdict"));
        }
    }

    fn warn(&self, result: Result<(), Refusal>) {
        if let Err(refusal) = result {
            self.client.host.tell(Event::Warning(&refusal.to_string()));
        }
    }

    fn write(&self, text: &str) -> Result<(), Refusal> {
        let (client, repository, body) =
            (self.client, &self.pull.repository, json!({"body": self.mark.clone() + &secret::mask(text)}));
        let edit = |id: u64| {
            client.send::<IgnoredAny>(Method::PATCH, &format!("/repos/{repository}/issues/comments/{id}"), Some(&body))
        };
        match self.comment.get().map(|&id| edit(id)) {
            // Somebody has deleted it.
            Some(Err(refusal)) if refusal.status == Some(StatusCode::NOT_FOUND) => {}
            Some(edited) => return edited.map(drop),
            None => {}
        }
        let comments = format!("/repos/{repository}/issues/{}/comments", self.pull.number);
        let id = match client.list::<Comment>(&comments)?.into_iter().rfind(|comment| self.is_ours(comment)) {
            Some(comment) => edit(comment.id).map(|_| comment.id)?,
            None => client.send::<Comment>(Method::POST, &comments, Some(&body))?.id,
        };
        self.comment.get_or_init(|| id);
        Ok(())
    }

    /// Anybody can copy the mark. A workflow's token cannot ask who it is, and writes as a bot.
    fn is_ours(&self, comment: &Comment) -> bool {
        let is_us =
            |user: &User| user.kind == "Bot" || self.client.get::<User>("/user").is_ok_and(|us| us.login == user.login);
        comment.body.starts_with(self.mark.trim_end()) && comment.user.as_ref().is_some_and(is_us)
    }

    fn set_status(&self, state: &str, description: &str) -> Result<(), Refusal> {
        let PullRequest { repository, head, job, .. } = self.pull;
        let description = format!("{description:.LONGEST_DESCRIPTION$}");
        let status = json!({"state": state, "context": "pkgeval", "description": description, "target_url": job});
        let path = format!("/repos/{repository}/statuses/{head}");
        self.client.persist(|| self.client.send::<IgnoredAny>(Method::POST, &path, Some(&status))).map(drop)
    }
}
