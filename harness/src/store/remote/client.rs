//! Buckets of S3 and shared folders, through the `object_store` library.

use std::fmt;
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fs_err as fs;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path as ObjectPath;
use object_store::{ClientConfigKey, Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::{ObjectInfo, Objects};
use crate::bounds;

/// The version of the layout.
const LAYOUT: &str = "v1";
/// How long a request, or one part of a large object, may take with all its retries.
const PATIENCE: Duration = Duration::from_secs(60);
/// For withdrawing an upload, which is done even after an interrupt.
const ABORT_PATIENCE: Duration = Duration::from_millis(500);
/// S3 takes parts of 5 MiB and more, and 10,000 of them.
const PART: u64 = 8 << 20;
const PARTS_AT_ONCE: usize = 4;

/// Where a remote is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Bucket { bucket: String, prefix: String },
    Folder(PathBuf),
}

impl Address {
    /// Makes a missing folder for its owner alone. Without its parent, the file system is likely not mounted. A
    /// failure shows when the remote is used.
    pub fn make_folder(&self) {
        if let Self::Folder(folder) = self {
            let _ = std::fs::DirBuilder::new().mode(0o700).create(folder);
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket { bucket, prefix } => f.write_str(format!("s3://{bucket}/{prefix}").trim_end_matches('/')),
            Self::Folder(folder) => folder.display().fmt(f),
        }
    }
}

/// A real remote.
pub struct Client {
    store: Box<dyn ObjectStore>,
    root: ObjectPath,
    runtime: Arc<Runtime>,
    /// It ends every request.
    stop: CancellationToken,
    started: Instant,
}

impl Client {
    /// Makes no request.
    pub fn new(address: &Address, runtime: Arc<Runtime>, stop: CancellationToken) -> io::Result<Self> {
        let (store, prefix): (Box<dyn ObjectStore>, &str) = match address {
            Address::Bucket { bucket, prefix } => (Box::new(bucket_builder(bucket).build()?), prefix),
            Address::Folder(folder) => (Box::new(LocalFileSystem::new_with_prefix(fs::canonicalize(folder)?)?), ""),
        };
        let root = ObjectPath::from_iter(prefix.split('/').chain([LAYOUT]));
        Ok(Self { store, root, runtime, stop, started: Instant::now() })
    }

    fn path(&self, path: &str) -> ObjectPath {
        ObjectPath::from_iter(self.root.parts().chain(path.split('/').map(Into::into)))
    }

    fn describe(&self, object: ObjectMeta) -> ObjectInfo {
        let path = object.location.as_ref().strip_prefix(self.root.as_ref()).unwrap_or_default();
        let modified = SystemTime::from(object.last_modified).duration_since(SystemTime::UNIX_EPOCH);
        ObjectInfo {
            path: path.trim_start_matches('/').to_owned(),
            size: object.size,
            modified: modified.unwrap_or_default(),
        }
    }

    fn wait<T>(&self, request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
        let timed = async { tokio::time::timeout(PATIENCE, request).await };
        let answer = self.runtime.block_on(self.stop.run_until_cancelled(timed)).ok_or(io::ErrorKind::Interrupted)?;
        let late = |_| io::Error::other(format!("it has not answered in {}", humantime::format_duration(PATIENCE)));
        Ok(answer.map_err(late)??)
    }

    /// Says whether there is such an object.
    fn read(&self, path: &str, bound: bounds::Bound, to: &mut impl Write) -> io::Result<bool> {
        let Some(object) = if_found(self.wait(self.store.get(&self.path(path))))? else { return Ok(false) };
        bound.check(object.meta.size)?;
        let mut chunks = object.into_stream();
        while let Some(chunk) = self.wait(chunks.try_next())? {
            to.write_all(&chunk)?;
        }
        Ok(true)
    }
}

fn bucket_builder(bucket: &str) -> AmazonS3Builder {
    crate::tls::choose_provider();
    let retry = RetryConfig { max_retries: 4, retry_timeout: PATIENCE / 2, ..RetryConfig::default() };
    // Not every server has the request that deletes many objects.
    let mut builder = AmazonS3Builder::new().with_disable_bulk_delete(true);
    // A workflow's secret that is not set gives an empty variable, which the library's `from_env` would take.
    for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let key = name
            .to_str()
            .filter(|name| name.starts_with("AWS_"))
            .and_then(|name| name.to_ascii_lowercase().parse().ok());
        if let Some(key) = key {
            builder = builder.with_config(key, value.to_string_lossy());
        }
    }
    let builder = builder.with_bucket_name(bucket).with_retry(retry);
    let endpoints = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint];
    let endpoint = endpoints.iter().find_map(|key| builder.get_config_value(key));
    // The library's own limit is for a whole object, however large.
    let builder = builder.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), "24h");
    builder.with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
}

fn if_found<T>(answer: io::Result<T>) -> io::Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}

impl Objects for Client {
    fn get(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        Ok(self.read(path, bounds::RESULTS, &mut bytes)?.then_some(bytes))
    }

    fn info(&self, path: &str) -> io::Result<Option<ObjectInfo>> {
        Ok(if_found(self.wait(self.store.head(&self.path(path))))?.map(|object| self.describe(object)))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<ObjectInfo>> {
        // Outside the runtime, the library would read a folder in a way that no time limit can end.
        let (mut listing, mut objects) =
            (self.wait(async { Ok(self.store.list(Some(&self.path(folder)))) })?, Vec::new());
        while let Some(object) = self.wait(listing.try_next())? {
            objects.push(self.describe(object));
        }
        Ok(objects)
    }

    fn put(&self, path: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.wait(self.store.put(&self.path(path), bytes.into())).map(drop)
    }

    fn create(&self, path: &str, bytes: Vec<u8>) -> io::Result<bool> {
        self.wait(async {
            match self.store.put_opts(&self.path(path), bytes.into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => Ok(false),
                answer => answer.map(|_| true),
            }
        })
    }

    fn delete(&self, path: &str) -> io::Result<()> {
        if_found(self.wait(self.store.delete(&self.path(path)))).map(drop)
    }

    fn download(&self, path: &str, file: &Path) -> io::Result<bool> {
        let mut file = io::BufWriter::new(fs::File::create(file)?);
        let exists = self.read(path, bounds::ARCHIVE, &mut file)?;
        file.flush().map(|()| exists)
    }

    fn upload(&self, path: &str, file: &Path) -> io::Result<()> {
        let size = fs::metadata(file)?.len();
        if size <= PART {
            return self.put(path, fs::read(file)?);
        }
        let (mut file, mut upload) = (fs::File::open(file)?, self.wait(self.store.put_multipart(&self.path(path)))?);
        let mut send = || {
            for parts in Vec::from_iter(0..size.div_ceil(PART)).chunks(PARTS_AT_ONCE) {
                let mut requests = Vec::new();
                for _ in parts {
                    let mut part = Vec::new();
                    (&mut file).take(PART).read_to_end(&mut part)?;
                    requests.push(upload.put_part(part.into()));
                }
                self.wait(futures_util::future::try_join_all(requests))?;
            }
            self.wait(upload.complete()).map(drop)
        };
        // A bucket keeps the parts of an unfinished upload, and charges for them.
        send().inspect_err(|_| {
            drop(self.runtime.block_on(async { tokio::time::timeout(ABORT_PATIENCE, upload.abort()).await }))
        })
    }

    fn now(&self) -> Duration {
        self.started.elapsed()
    }
}
