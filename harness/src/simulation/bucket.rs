//! A remote in memory, whose requests take virtual time and are counted.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::clock::Clock;
use crate::store::{ObjectInfo, Objects};

const LATENCY: Duration = Duration::from_millis(30);
const BYTES_PER_SECOND: f64 = 100e6;

/// The objects of a simulated remote, which outlast a run.
#[derive(Default)]
pub struct Bucket {
    /// Each with the time at which it was written.
    pub objects: BTreeMap<String, (Vec<u8>, Duration)>,
    /// What the files of one compilation count as, since scripted steps leave next to nothing.
    pub file_bytes: u64,
    /// The seconds of a run in which it answers no request.
    pub away: Range<f64>,
    pub is_full: bool,
    pub traffic: Traffic,
    /// Its time when the run started.
    pub(super) epoch: Duration,
}

/// What a bucket has been asked for.
#[derive(Debug, Default, Clone)]
pub struct Traffic {
    /// By the method, and the folder at the top.
    pub requests: BTreeMap<(&'static str, String), u64>,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

/// One machine's way to the bucket.
#[derive(Clone)]
pub struct Link {
    pub bucket: Arc<Mutex<Bucket>>,
    pub clock: Arc<Clock>,
    pub machine: usize,
    /// From then on, the machine can say nothing.
    pub dies_at: Duration,
    /// While requests are made beside the driver: the time that they have taken.
    pub beside: Arc<Mutex<Option<Duration>>>,
}

impl Link {
    /// Does `work` without letting time pass, and gives the time that its requests would take.
    pub fn beside_the_driver<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        *self.beside.lock().unwrap() = Some(Duration::ZERO);
        let result = work();
        (result, self.beside.lock().unwrap().take().unwrap_or_default())
    }

    /// `answer` is given the bucket's time, and also gives the bytes that go either way.
    fn request<T>(
        &self,
        method: &'static str,
        path: &str,
        answer: impl FnOnce(&mut Bucket, Duration) -> (T, u64),
    ) -> io::Result<T> {
        let (mut bucket, now) = (self.bucket.lock().unwrap(), self.clock.now());
        if now >= self.dies_at || bucket.away.contains(&now.as_secs_f64()) || bucket.is_full && method == "PUT" {
            return Err(io::Error::other("no answer"));
        }
        let time = bucket.epoch + now;
        let (answer, bytes) = answer(&mut bucket, time);
        let traffic = &mut bucket.traffic;
        *traffic.requests.entry((method, path.split('/').next().unwrap_or_default().to_owned())).or_default() += 1;
        *(if method == "PUT" { &mut traffic.bytes_in } else { &mut traffic.bytes_out }) += bytes;
        drop(bucket);
        let takes = LATENCY + Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
        let is_beside = self.beside.lock().unwrap().as_mut().map(|taken| *taken += takes).is_some();
        if !is_beside {
            self.clock.sleep_until(self.machine, now + takes);
        }
        Ok(answer)
    }
}

fn describe((path, (bytes, modified)): (&String, &(Vec<u8>, Duration))) -> ObjectInfo {
    ObjectInfo { path: path.clone(), size: bytes.len() as u64, modified: *modified }
}

impl Objects for Link {
    fn get(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        self.request("GET", path, |bucket, _| {
            let bytes = bucket.objects.get(path).map(|(bytes, _)| bytes.clone());
            let size = bytes.as_ref().map_or(0, Vec::len);
            (bytes, size as u64)
        })
    }

    fn info(&self, path: &str) -> io::Result<Option<ObjectInfo>> {
        self.request("HEAD", path, |bucket, _| (bucket.objects.get_key_value(path).map(describe), 0))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<ObjectInfo>> {
        // The character after `/` is `0`.
        self.request("LIST", folder, |bucket, _| {
            (bucket.objects.range(format!("{folder}/")..format!("{folder}0")).map(describe).collect(), 0)
        })
    }

    fn put(&self, path: &str, bytes: Vec<u8>) -> io::Result<()> {
        let size = bytes.len() as u64;
        self.request("PUT", path, |bucket, now| (drop(bucket.objects.insert(path.to_owned(), (bytes, now))), size))
    }

    fn create(&self, path: &str, bytes: Vec<u8>) -> io::Result<bool> {
        let size = bytes.len() as u64;
        self.request("PUT", path, |bucket, now| {
            let is_new = !bucket.objects.contains_key(path);
            bucket.objects.entry(path.to_owned()).or_insert((bytes, now));
            (is_new, size)
        })
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        self.request("DELETE", path, |bucket, _| (drop(bucket.objects.remove(path)), 0))
    }

    fn download(&self, path: &str, file: &Path) -> io::Result<bool> {
        let found = self.request("GET", path, |bucket, _| (bucket.objects.get(path).cloned(), bucket.file_bytes))?;
        found.map_or(Ok(false), |(bytes, _)| std::fs::write(file, bytes).map(|()| true))
    }

    fn upload(&self, path: &str, file: &Path) -> io::Result<()> {
        let bytes = std::fs::read(file)?;
        self.request("PUT", path, |bucket, now| {
            (drop(bucket.objects.insert(path.to_owned(), (bytes, now))), bucket.file_bytes)
        })
    }

    fn now(&self) -> Duration {
        self.clock.now()
    }
}
