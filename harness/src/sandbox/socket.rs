//! Finds the engine's socket as Docker's own client does.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::bounds;

/// `DOCKER_HOST`, or else the context's socket, or else the usual one.
pub fn engine_address() -> String {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let settings = variable("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".docker")));
    let of_context = || context_socket(&settings?, variable("DOCKER_CONTEXT"));
    variable("DOCKER_HOST").or_else(of_context).unwrap_or_else(|| format!("unix://{}", usual_socket().display()))
}

/// A context on another machine is passed over, since containers mount this one's files.
fn context_socket(settings: &Path, name: Option<String>) -> Option<String> {
    let text = |file: PathBuf, pointer: &str| {
        let json: Value = serde_json::from_slice(&bounds::TEXT.read(&file).ok()?).ok()?;
        json.pointer(pointer)?.as_str().map(String::from)
    };
    let name = name.or_else(|| text(settings.join("config.json"), "/currentContext"))?;
    let file = settings.join("contexts/meta").join(hex::encode(Sha256::digest(name))).join("meta.json");
    text(file, "/Endpoints/docker/Host").filter(|address| address.starts_with("unix://"))
}

/// The machine's engine, or else this user's rootless one.
fn usual_socket() -> PathBuf {
    let common = PathBuf::from("/var/run/docker.sock");
    let is_open = |socket: &PathBuf| rustix::fs::access(socket, rustix::fs::Access::WRITE_OK).is_ok();
    let own = dirs::runtime_dir().map(|folder| folder.join("docker.sock"));
    own.filter(|own| !is_open(&common) && is_open(own)).unwrap_or(common)
}
