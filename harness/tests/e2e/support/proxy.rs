//! A socket in front of the engine's, which breaks when a marker passes through it.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub enum Fault {
    /// Once, it drops every connection, and new ones for this long.
    Away(Duration),
    /// It answers each such request with status 500.
    Refusal,
}

struct Shared {
    marker: &'static str,
    fault: Fault,
    clients: Mutex<Vec<UnixStream>>,
    back_at: Mutex<Option<Instant>>,
}

pub struct Proxy {
    folder: tempfile::TempDir,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn start(marker: &'static str, fault: Fault) -> Self {
        let named = std::env::var("DOCKER_HOST").ok();
        let engine = named.as_deref().and_then(|host| host.strip_prefix("unix://")).unwrap_or("/var/run/docker.sock");
        let (engine, folder) = (engine.to_owned(), tempfile::tempdir().unwrap());
        let listener = UnixListener::bind(folder.path().join("socket")).unwrap();
        let shared = Arc::new(Shared { marker, fault, clients: Mutex::default(), back_at: Mutex::default() });
        let proxy = Self { folder, shared: shared.clone() };
        std::thread::spawn(move || {
            let is_back = |_: &UnixStream| shared.back_at.lock().unwrap().is_none_or(|time| Instant::now() >= time);
            for client in listener.incoming().map(Result::unwrap).filter(is_back) {
                let engine = UnixStream::connect(&engine).unwrap();
                for ends in [[&client, &engine], [&engine, &client]] {
                    let ([from, to], shared) = (ends.map(|end| end.try_clone().unwrap()), shared.clone());
                    std::thread::spawn(move || shared.pump(from, to));
                }
                shared.clients.lock().unwrap().push(client);
            }
        });
        proxy
    }

    pub fn variable(&self) -> (&'static str, String) {
        ("DOCKER_HOST", format!("unix://{}", self.folder.path().join("socket").display()))
    }

    pub fn has_been_away(&self) -> bool {
        self.shared.back_at.lock().unwrap().is_some()
    }
}

impl Shared {
    fn pump(&self, mut from: UnixStream, mut to: UnixStream) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let is_marked = String::from_utf8_lossy(&buffer[..length]).contains(self.marker);
            if (is_marked && self.strike(&mut from)) || to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    }

    /// Says whether that was the end of the connection.
    fn strike(&self, from: &mut UnixStream) -> bool {
        let mut back_at = self.back_at.lock().unwrap();
        match self.fault {
            Fault::Away(_) if back_at.is_some() => return false,
            Fault::Away(time) => {
                *back_at = Some(Instant::now() + time);
                self.clients.lock().unwrap().iter().for_each(|client| drop(client.shutdown(Shutdown::Both)));
            }
            Fault::Refusal => {
                let body = r#"{"message":"out of order"}"#;
                let head = format!("HTTP/1.1 500 Error\r\nConnection: close\r\nContent-Length: {}", body.len());
                from.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).ok();
            }
        }
        true
    }
}
