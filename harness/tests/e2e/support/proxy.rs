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
    /// Once, it passes nothing on for this long.
    Stall(Duration),
    /// It answers each such request with status 500.
    Refusal,
    /// It puts this text, which is as long, in the marker's place.
    Rewrite(&'static str),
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

pub fn engine_socket() -> String {
    let named = std::env::var("DOCKER_HOST").ok();
    named.as_deref().and_then(|host| host.strip_prefix("unix://")).unwrap_or("/var/run/docker.sock").to_owned()
}

impl Proxy {
    pub fn start(marker: &'static str, fault: Fault) -> Self {
        let (engine, folder) = (engine_socket(), tempfile::tempdir().unwrap());
        let listener = UnixListener::bind(folder.path().join("socket")).unwrap();
        let shared = Arc::new(Shared { marker, fault, clients: Mutex::default(), back_at: Mutex::default() });
        let proxy = Self { folder, shared: shared.clone() };
        std::thread::spawn(move || {
            let is_open = |_: &UnixStream| !matches!(fault, Fault::Away(_)) || shared.time_left().is_zero();
            for client in listener.incoming().map(Result::unwrap).filter(is_open) {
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

    pub fn has_struck(&self) -> bool {
        self.shared.back_at.lock().unwrap().is_some()
    }
}

impl Shared {
    fn time_left(&self) -> Duration {
        self.back_at.lock().unwrap().map_or(Duration::ZERO, |time| time.saturating_duration_since(Instant::now()))
    }

    fn pump(&self, mut from: UnixStream, mut to: UnixStream) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let mark = memchr::memmem::find(&buffer[..length], self.marker.as_bytes());
            if mark.is_some_and(|at| self.strike(&mut from, &mut buffer[at..][..self.marker.len()])) {
                break;
            }
            std::thread::sleep(self.time_left());
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    }

    /// Says whether that was the end of the connection.
    fn strike(&self, from: &mut UnixStream, mark: &mut [u8]) -> bool {
        let mut back_at = self.back_at.lock().unwrap();
        match self.fault {
            Fault::Away(_) | Fault::Stall(_) if back_at.is_some() => return false,
            Fault::Stall(time) => *back_at = Some(Instant::now() + time),
            Fault::Rewrite(text) => mark.copy_from_slice(text.as_bytes()),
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
        matches!(self.fault, Fault::Away(_) | Fault::Refusal)
    }
}
