//! Answers a running step's downloads over a socket, which is the one way out of a container with no network.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use fs_err as fs;

use crate::host::Host;
use crate::plan::FileServer;
use crate::sandbox::listen_for_container;

/// Pkg downloads this many files at once.
const CONNECTIONS: usize = 8;
const MOST_REQUEST_BYTES: u64 = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(30);

/// Calls `step` with the path of a socket at which `files` answers meanwhile. Gives its result, and the first fault
/// of the machine's that kept a file from it.
pub fn while_serving<T>(
    host: &Host,
    files: &dyn FileServer,
    step: impl FnOnce(&Path) -> T,
) -> io::Result<(T, Option<String>)> {
    let folder = host.store.scratch()?;
    let socket = folder.path().join("socket");
    let listener = listen_for_container(&socket)?;
    let (closing, fault) = (Closing(OwnedFd::from(listener.try_clone()?).into()), OnceLock::new());
    let result = std::thread::scope(|scope| {
        for _ in 0..CONNECTIONS {
            scope.spawn(|| {
                while let Ok((stream, _)) = listener.accept() {
                    // A client that hangs up or talks nonsense is its own loss.
                    let _ = answer(host, files, &stream, &fault);
                }
            });
        }
        let _closing = closing;
        step(&socket)
    });
    Ok((result, fault.into_inner()))
}

/// Ends every wait for a connection, even if the step's reader panics.
struct Closing(UnixStream);

impl Drop for Closing {
    fn drop(&mut self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}

fn answer(host: &Host, files: &dyn FileServer, mut stream: &UnixStream, fault: &OnceLock<String>) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (mut reader, mut head) = (BufReader::new(stream.take(MOST_REQUEST_BYTES)), Vec::new());
    while reader.read_until(b'\n', &mut head)? > "\r\n".len() {}
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;

    let file = host.store.scratch_path();
    let status = match (request.method, request.path) {
        (Some("GET" | "HEAD"), Some(path)) => match files.write(host, path, file.path()) {
            Ok(true) => "200 OK",
            Ok(false) => "404 Not Found",
            Err(error) => {
                fault.get_or_init(|| error.describe());
                "502 Bad Gateway"
            }
        },
        _ => "405 Method Not Allowed",
    };
    let length = if status.starts_with("200") { fs::metadata(file.path())?.len() } else { 0 };
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")?;
    if length > 0 && request.method == Some("GET") {
        io::copy(&mut fs::File::open(file.path())?, &mut stream)?;
    }
    Ok(())
}
