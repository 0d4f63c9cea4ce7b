//! A server on loopback that answers as the buckets of a compiler's CI do.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Method, Response};

#[derive(Default)]
struct State {
    questions: usize,
    downloads: Vec<String>,
    refusals_left: usize,
}

pub struct Bucket {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: Arc<tiny_http::Server>,
}

impl Bucket {
    /// A file that `root` lacks is forbidden.
    pub fn start(root: PathBuf) -> Self {
        let (server, state) =
            (Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap()), Arc::<Mutex<State>>::default());
        let bucket =
            Self { url: format!("http://{}", server.server_addr()), state: state.clone(), server: server.clone() };
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let mut state = state.lock().unwrap();
                state.questions += 1;
                let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
                let _ = if state.refusals_left > 0 {
                    state.refusals_left -= 1;
                    request.respond(Response::empty(429).with_header(header("Retry-After", "0")))
                } else if let Ok(bytes) = std::fs::read(root.join(&request.url()[1..])) {
                    state.downloads.extend((*request.method() == Method::Get).then(|| request.url().to_owned()));
                    let tag = header("ETag", &blake3::hash(&bytes).to_string());
                    request.respond(Response::from_data(bytes).with_header(tag))
                } else {
                    request.respond(Response::empty(403))
                };
            }
        });
        bucket
    }

    /// How many requests of any kind it has had.
    pub fn questions(&self) -> usize {
        self.state.lock().unwrap().questions
    }

    /// How many downloads there were of paths that have `part` in them.
    pub fn downloads(&self, part: &str) -> usize {
        self.state.lock().unwrap().downloads.iter().filter(|path| path.contains(part)).count()
    }

    /// Answers the next `count` requests with its rate limit.
    pub fn limit_rate(&self, count: usize) {
        self.state.lock().unwrap().refusals_left = count;
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
