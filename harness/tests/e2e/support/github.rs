//! The part of GitHub's REST API that pkgeval uses, on loopback, with the troubles that GitHub documents.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response};

pub const TOKEN: &str = "secret-token-for-tests";

#[derive(Default)]
pub struct State {
    pub head: String,
    pub comments: Vec<Value>,
    /// Every text that a comment of ours has had.
    pub texts: Vec<String>,
    pub statuses: Vec<Value>,
    /// Whether to limit the next request, to fail after creating the next comment, and to refuse all writing.
    pub limits_once: bool,
    pub fails_once: bool,
    pub read_only: bool,
}

pub struct GitHub {
    pub url: String,
    pub state: Arc<Mutex<State>>,
    server: Arc<tiny_http::Server>,
}

impl GitHub {
    pub fn start(state: State) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let github =
            Self { url: format!("http://{}", server.server_addr()), state: Arc::new(Mutex::new(state)), server };
        let (server, state, url) = (Arc::clone(&github.server), Arc::clone(&github.state), github.url.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = serde_json::from_reader(request.as_reader()).unwrap_or(Value::Null);
                let is_known = request.headers().iter().any(|header| header.value == format!("Bearer {TOKEN}"));
                let line = format!("{} {}", request.method(), request.url());
                let (code, answer, header) = match is_known {
                    true => state.lock().unwrap().answer(&url, &line, body),
                    false => (401, json!({"message": "Bad credentials"}), None),
                };
                let mut response = Response::from_string(answer.to_string()).with_status_code(code);
                header.into_iter().for_each(|header| response.add_header(header.parse::<Header>().unwrap()));
                let _ = request.respond(response);
            }
        });
        github
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl State {
    fn answer(&mut self, url: &str, line: &str, body: Value) -> (u16, Value, Option<String>) {
        let refusal = |code, message| (code, json!({"message": message}), None);
        let length = |field: &str| body[field].as_str().map_or(0, |text| text.chars().count());
        let line = line.replace("/repos/lang/julia", "");
        let words: Vec<_> = line.split([' ', '/', '?', '&', '=']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            _ if std::mem::take(&mut self.limits_once) => {
                (403, json!({"message": "You have exceeded a secondary rate limit"}), Some("Retry-After: 1".to_owned()))
            }
            ["POST" | "PATCH", ..] if self.read_only => refusal(403, "Resource not accessible by integration"),
            _ if length("body") > 65_536 || length("description") > 140 => refusal(422, "Validation Failed"),
            ["GET", "collaborators", login, "permission"] => {
                (200, json!({"permission": if login == "writer" { "write" } else { "read" }}), None)
            }
            ["GET", "pulls", "7"] => {
                let branch = |sha: &str, name: &str| json!({"sha": sha, "ref": name});
                (200, json!({"number": 7, "head": branch(&self.head, "topic"), "base": branch("", "main")}), None)
            }
            ["GET", "issues", "7", "comments", "per_page", size, ref page @ ..] => {
                let (size, page): (usize, usize) =
                    (size.parse().unwrap(), page.last().map_or(1, |page| page.parse().unwrap()));
                let next = format!(
                    "Link: <{url}/repos/lang/julia/issues/7/comments?per_page={size}&page={}>; rel=\"next\"",
                    page + 1
                );
                let items = self.comments.chunks(size).nth(page - 1).unwrap_or_default();
                (200, json!(items), (self.comments.len() > page * size).then_some(next))
            }
            ["POST", "issues", "7", "comments"] => {
                let user = json!({"login": "github-actions[bot]", "type": "Bot"});
                self.comments.push(json!({"id": self.comments.len(), "body": body["body"], "user": user}));
                self.texts.push(body["body"].as_str().unwrap().to_owned());
                (
                    if std::mem::take(&mut self.fails_once) { 502 } else { 201 },
                    self.comments.last().unwrap().clone(),
                    None,
                )
            }
            ["PATCH", "issues", "comments", id] => {
                self.texts.push(body["body"].as_str().unwrap().to_owned());
                let comment = &mut self.comments[id.parse::<usize>().unwrap()];
                comment["body"] = body["body"].clone();
                (200, comment.clone(), None)
            }
            ["POST", "statuses", commit] if commit == self.head => {
                self.statuses.push(body);
                (201, json!({}), None)
            }
            _ => refusal(404, "Not Found"),
        }
    }
}
