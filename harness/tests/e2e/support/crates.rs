//! Small crates, and a sparse registry of them on loopback.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Project, Server, tool, write};

pub const RUST: &str = "1.80.0";

pub struct Crate {
    name: &'static str,
    version: &'static str,
    /// The manifest from the end of `[package]` on.
    manifest: String,
    files: Vec<(&'static str, String)>,
}

impl Crate {
    pub fn new(name: &'static str, version: &'static str, manifest: &str) -> Self {
        Self { name, version, manifest: manifest.to_owned(), files: Vec::new() }
    }

    pub fn with(mut self, file: &'static str, code: &str) -> Self {
        self.files.push((file, code.to_owned()));
        self
    }

    pub fn library(self, code: &str) -> Self {
        self.with("src/lib.rs", code)
    }

    pub fn write(&self, folder: &Path) {
        let Self { name, version, manifest, files } = self;
        write(
            folder.join("Cargo.toml"),
            format!("[package]\nname = \"{name}\"\nversion = \"{version}\"\nedition = \"2018\"\n{manifest}"),
        );
        files.iter().for_each(|(file, code)| write(folder.join(file), code));
    }

    pub fn publish(&self, server: &Server) {
        let folder = format!("{}-{}", self.name, self.version);
        self.write(&server.root.join(&folder));
        // A checksum that no earlier run of the tests has left in the store.
        write(server.root.join(&folder).join("nonce"), super::nonce());
        tool(&server.root, "tar", &["-czf", &format!("{folder}.crate"), &folder]);
        let checksum = tool(&server.root, "sha256sum", &[&format!("{folder}.crate")]);
        let index = self.index_file(server);
        write(&index, format!("{}{}\n", fs::read_to_string(&index).unwrap_or_default(), self.listing(&checksum[..64])));
    }

    pub fn yank(&self, server: &Server) {
        let (index, version) = (self.index_file(server), format!("\"vers\":\"{}\"", self.version));
        let yank = |line: &str| match line.contains(&version) {
            true => line.replace("\"yanked\":false", "\"yanked\":true") + "\n",
            false => format!("{line}\n"),
        };
        write(&index, String::from_iter(fs::read_to_string(&index).unwrap().lines().map(yank)));
    }

    fn index_file(&self, server: &Server) -> PathBuf {
        server.root.join(&self.name[..2]).join(&self.name[2..4]).join(self.name)
    }

    /// Its line in an index.
    fn listing(&self, checksum: &str) -> Value {
        let manifest: Value = toml::from_str(&self.manifest).unwrap();
        let windows = &manifest["target"]["cfg(windows)"];
        let mut dependencies = Vec::new();
        for (table, kind, target) in [
            (&manifest["dependencies"], "normal", None),
            (&manifest["build-dependencies"], "build", None),
            (&manifest["dev-dependencies"], "dev", None),
            (&windows["dependencies"], "normal", Some("cfg(windows)")),
        ] {
            dependencies.extend(table.as_object().into_iter().flatten().map(|(name, wanted)| {
                json!({
                    "name": name, "req": wanted.get("version").unwrap_or(wanted), "kind": kind, "target": target,
                    "features": wanted.get("features").unwrap_or(&json!([])), "default_features": true,
                    "optional": wanted.get("optional").unwrap_or(&json!(false)),
                })
            }));
        }
        json!({
            "name": self.name, "vers": self.version, "deps": dependencies, "cksum": checksum, "yanked": false,
            "features": manifest.get("features").unwrap_or(&json!({})), "rust_version": manifest.get("rust-version"),
        })
    }
}

impl Project {
    /// Its cargo has a home of its own, and takes `crates` for the default registry's.
    pub fn with_crates(crates: &[Crate]) -> (Self, Server) {
        let mut project = Self::new();
        let server = Server::start(project.path("served"));
        write(
            server.root.join("config.json"),
            json!({"dl": format!("{}/{{crate}}-{{version}}.crate", server.url)}).to_string(),
        );
        crates.iter().for_each(|one| one.publish(&server));
        let index = format!("sparse+{}/", server.url);
        let settings = format!("source.crates-io.replace-with = \"near\"\nregistries.near.index = \"{index}\"");
        write(project.path("home/config.toml"), settings);
        project.env.push(("CARGO_HOME", project.path("home").display().to_string()));
        (project, server)
    }
}
