//! All about a container, as plain data. A step's is stored, so that `shell` can open it again.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ImageId;
use crate::model::Limits;

/// Every container's own writable folder, which is thrown away with it.
pub const SCRATCH: &str = "/pkgeval";
/// The read-only folder below it, and the only place for an [`Input::Link`].
pub const SHARED: &str = "/pkgeval/shared";
/// Where a step with a server finds its socket, and the URL that leads there. `supervise.sh` has both too.
pub const SERVER_SOCKET: &str = "/pkgeval/server";
pub const SERVER_URL: &str = "http://127.0.0.1:61111";
/// The commands that a person finds in a shell.
const COMMANDS: &str = "/pkgeval/bin";

/// A command's `name=value` lines. Of two with one name, the later counts.
pub type Facts = BTreeMap<String, String>;

/// The description of a container to run: its image, command, inputs, outputs and limits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Container {
    pub image: ImageId,
    pub command: Vec<String>,
    pub workdir: String,
    pub env: BTreeMap<String, String>,
    /// The variables of this machine that it gets if it has a network, besides those for proxies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherits: Vec<String>,
    /// Added to the end of the image's `PATH`.
    pub tools: Option<String>,
    pub inputs: Vec<Input>,
    /// Folders to keep: where each is in the container, and its name among the outputs.
    pub outputs: Vec<(String, String)>,
    pub limits: Limits,
    /// The start of the name of the processes that print their stack when sent SIGUSR1.
    pub prints_stack: Option<String>,
    /// Whether it always gets the same cores.
    pub pinned: bool,
    /// Whether its processes may ask to have their instructions counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub counts_instructions: bool,
    /// Whether it may be one that other such steps have used. If its command fails there, it is run again.
    #[serde(skip)]
    pub is_reusable: bool,
}

/// Something that the container finds at `target`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    ReadOnly {
        host: PathBuf,
        target: String,
    },
    /// What the container writes here stays.
    Writable {
        host: PathBuf,
        target: String,
    },
    /// A private, writable copy.
    Copy {
        host: PathBuf,
        target: String,
    },
    /// A single read-only file, for the price of a hard link rather than a mount.
    Link {
        host: PathBuf,
        target: String,
    },
    Text {
        text: String,
        target: String,
    },
    /// An empty, writable folder.
    Folder {
        target: String,
    },
}

impl Input {
    pub fn target(&self) -> &str {
        let (Self::ReadOnly { target, .. }
        | Self::Writable { target, .. }
        | Self::Copy { target, .. }
        | Self::Link { target, .. }
        | Self::Text { target, .. }
        | Self::Folder { target }) = self;
        target
    }
}

impl Container {
    pub fn new(image: &ImageId, limits: Limits, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            image: image.clone(),
            command: command.into_iter().map(Into::into).collect(),
            workdir: SCRATCH.to_owned(),
            env: BTreeMap::new(),
            inherits: Vec::new(),
            tools: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            limits,
            prints_stack: None,
            pinned: false,
            counts_instructions: false,
            is_reusable: false,
        }
    }

    pub fn add_text(&mut self, target: impl Into<String>, text: impl Into<String>) {
        self.inputs.push(Input::Text { text: text.into(), target: target.into() });
    }

    pub fn add_read_only(&mut self, target: impl Into<String>, host: impl Into<PathBuf>) {
        self.inputs.push(Input::ReadOnly { host: host.into(), target: target.into() });
    }

    /// The files and folders of this machine that it needs.
    pub fn host_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.iter().filter_map(|input| match input {
            Input::ReadOnly { host, .. }
            | Input::Writable { host, .. }
            | Input::Copy { host, .. }
            | Input::Link { host, .. } => Some(host),
            Input::Text { .. } | Input::Folder { .. } => None,
        })
    }

    /// Makes `name` short for `words`, in a shell.
    pub fn add_command(&mut self, name: &str, words: &[String]) {
        let words = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        self.add_text(format!("{COMMANDS}/{name}"), format!("#!/bin/sh\nexec {words} \"$@\"\n"));
    }

    /// Runs `command`, or else a shell, in the place of its own, which becomes `pkgeval-step`.
    pub fn open_for_shell(&mut self, command: &[String]) {
        let script = format!(
            "chmod +x {COMMANDS}/*; PATH={COMMANDS}:$PATH; [ $# -gt 0 ] || set -- \"$(command -v bash || echo sh)\"; exec \"$@\""
        );
        let shell = ["sh", "-c", &script, "sh"].map(String::from).into_iter().chain(command.iter().cloned());
        let own = std::mem::replace(&mut self.command, shell.collect());
        self.add_command("pkgeval-step", &own);
    }

    /// Sets variables that hold only while its server can be reached. No value may hold a space.
    pub fn set_env_with_server(&mut self, variables: &[(&str, &str)]) {
        let assignments = Vec::from_iter(variables.iter().map(|(name, value)| format!("{name}={value}")));
        self.set_env("PKGEVAL_WITH_SERVER", assignments.join(" "));
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<String>) {
        self.env.insert(name.to_owned(), value.into());
    }
}
