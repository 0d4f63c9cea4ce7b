//! Makes requests harmless: every object is verified, and a remote that fails is left alone for a while.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ObjectInfo, Objects};
use crate::fault::with_causes;

/// How long no request is made after a failure. It doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);
/// One answer that takes this long earns a warning.
const SLOW: Duration = Duration::from_secs(20);

/// The remote has not done what was asked. The user has been warned.
#[derive(Debug, Clone, Copy)]
pub struct Unavailable;

/// What is at a path.
pub enum Found<T> {
    Whole(T),
    Nothing,
    Damaged,
}

impl<T> Found<T> {
    pub fn whole(self) -> Option<T> {
        if let Self::Whole(value) = self { Some(value) } else { None }
    }
}

/// A remote that is full, or that refuses to be written to, can still be read.
#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

#[derive(Default)]
struct Pause {
    until: Duration,
    length: Duration,
}

/// The way to a remote's objects.
pub struct Connection {
    objects: Box<dyn Objects>,
    name: String,
    /// By [`Access`].
    pauses: [Mutex<Pause>; 2],
    warn: Box<dyn Fn(&str) + Send + Sync>,
    has_warned_of_a_fault: AtomicBool,
    has_warned_of_slowness: AtomicBool,
}

impl Connection {
    pub fn new(objects: Box<dyn Objects>, name: String, warn: Box<dyn Fn(&str) + Send + Sync>) -> Self {
        let [has_warned_of_a_fault, has_warned_of_slowness] = [false; 2].map(AtomicBool::new);
        Self { objects, name, pauses: Default::default(), warn, has_warned_of_a_fault, has_warned_of_slowness }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn now(&self) -> Duration {
        self.objects.now()
    }

    /// `problem` follows the remote's name. Only the first is shown.
    pub fn complain(&self, problem: &str) {
        self.warn_once(&self.has_warned_of_a_fault, problem);
    }

    fn warn_once(&self, has_warned: &AtomicBool, problem: &str) {
        let text = format!("the remote {} {problem}", self.name);
        match has_warned.swap(true, Ordering::Relaxed) {
            true => tracing::info!("{text}"),
            false => (self.warn)(&text),
        }
    }

    pub fn is_paused(&self, access: Access) -> bool {
        self.now() < self.pauses[access as usize].lock().expect("no thread panics with the lock").until
    }

    pub fn end_pauses(&self) {
        self.pauses.iter().for_each(|pause| *pause.lock().expect("no thread panics with the lock") = Pause::default());
    }

    /// Whether requests have been failing, or have not been made, within that `time`.
    pub fn has_failed_within(&self, time: Duration) -> bool {
        let ends = self.pauses.iter().map(|pause| pause.lock().expect("no thread panics with the lock").until);
        ends.max().is_some_and(|end| !end.is_zero() && self.now() < end + time)
    }

    /// For a request that may take any time.
    pub fn transfer<T>(
        &self,
        access: Access,
        request: impl FnOnce(&dyn Objects) -> io::Result<T>,
    ) -> Result<T, Unavailable> {
        if self.is_paused(access) {
            return Err(Unavailable);
        }
        let answer = request(&*self.objects);
        let mut pause = self.pauses[access as usize].lock().expect("no thread panics with the lock");
        match &answer {
            Ok(_) => pause.length = Duration::ZERO,
            // Requests that fail together count as one.
            Err(error) if error.kind() == io::ErrorKind::Interrupted || self.now() < pause.until => {}
            Err(error) => {
                pause.length = (2 * pause.length).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                pause.until = self.now() + pause.length;
                let problem = ["cannot be read", "cannot be written to"][access as usize];
                self.complain(&format!("{problem}: {}", with_causes(error).replace('\n', " ")));
            }
        }
        answer.map_err(|_| Unavailable)
    }

    fn request<T>(
        &self,
        access: Access,
        request: impl FnOnce(&dyn Objects) -> io::Result<T>,
    ) -> Result<T, Unavailable> {
        let started = self.now();
        let answer = self.transfer(access, request)?;
        if self.now() - started > SLOW {
            let problem = format!("is slow: one answer took {} s", (self.now() - started).as_secs());
            self.warn_once(&self.has_warned_of_slowness, &problem);
        }
        Ok(answer)
    }

    pub fn get_bytes(&self, path: &str) -> Result<Found<Vec<u8>>, Unavailable> {
        let Some(object) = self.request(Access::Read, |objects| objects.get(path))? else { return Ok(Found::Nothing) };
        let whole = object.split_at_checked(blake3::OUT_LEN).filter(|(hash, body)| hash_of(path, body) == **hash);
        Ok(whole.and_then(|(_, body)| zstd::decode_all(body).ok()).map_or_else(|| self.damaged(path), Found::Whole))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Found<T>, Unavailable> {
        Ok(match self.get_bytes(path)? {
            // Its hash is right, so it is not to be replaced.
            Found::Whole(json) => Found::Whole(serde_json::from_slice(&json).map_err(|_| {
                self.complain(&format!("has {path} from another version of pkgeval"));
                Unavailable
            })?),
            Found::Nothing => Found::Nothing,
            Found::Damaged => Found::Damaged,
        })
    }

    pub fn damaged<T>(&self, path: &str) -> Found<T> {
        self.complain(&format!("has a damaged object, {path}"));
        Found::Damaged
    }

    pub fn put_bytes(&self, path: &str, bytes: &[u8]) -> Result<(), Unavailable> {
        self.request(Access::Write, |objects| objects.put(path, with_hash(path, bytes)?))
    }

    pub fn put(&self, path: &str, value: &impl Serialize) -> Result<(), Unavailable> {
        self.put_bytes(path, &json(value))
    }

    pub fn create_bytes(&self, path: &str, bytes: &[u8]) -> Result<bool, Unavailable> {
        self.request(Access::Write, |objects| objects.create(path, with_hash(path, bytes)?))
    }

    pub fn create(&self, path: &str, value: &impl Serialize) -> Result<bool, Unavailable> {
        self.create_bytes(path, &json(value))
    }

    pub fn info(&self, path: &str) -> Result<Option<ObjectInfo>, Unavailable> {
        self.request(Access::Read, |objects| objects.info(path))
    }

    pub fn list(&self, folder: &str) -> Result<Vec<ObjectInfo>, Unavailable> {
        self.transfer(Access::Read, |objects| objects.list(folder))
    }

    pub fn delete(&self, path: &str) -> Result<(), Unavailable> {
        self.request(Access::Write, |objects| objects.delete(path))
    }
}

pub fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("what is stored is plain data")
}

/// The hash covers the path, so that an object in another's place counts as damaged.
fn hash_of(path: &str, body: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(path.as_bytes()).update(b"\0").update(body).finalize()
}

fn with_hash(path: &str, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let body = zstd::bulk::compress(bytes, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    Ok([hash_of(path, &body).as_bytes(), &body[..]].concat())
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};

    use super::*;
    use crate::simulation::{Clock, Link};

    #[test]
    fn a_slow_answer_hides_no_later_fault_and_each_is_told_once() {
        let (clock, (sender, warnings)) = (Arc::new(Clock::new(1)), mpsc::channel());
        let link = Link {
            bucket: Arc::default(),
            clock: clock.clone(),
            machine: 0,
            dies_at: Duration::MAX,
            beside: Arc::default(),
        };
        link.put("object", b"damaged".into()).unwrap();
        let warn = Box::new(move |text: &str| sender.send(text.to_owned()).unwrap());
        let connection = Connection::new(Box::new(link), "bucket".to_owned(), warn);
        for _ in 0..2 {
            let slow = |_: &dyn Objects| {
                clock.sleep_until(0, clock.now() + 2 * SLOW);
                Ok(())
            };
            connection.request(Access::Read, slow).unwrap();
            connection.get_bytes("object").unwrap();
        }
        assert_eq!(
            Vec::from_iter(warnings.try_iter()),
            ["the remote bucket is slow: one answer took 40 s", "the remote bucket has a damaged object, object"]
        );
    }
}
