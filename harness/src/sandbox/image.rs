//! Images: ours are built on first use, and the user's own are pulled.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use bollard::errors::Error as EngineError;
use bollard::query_parameters::{BuildImageOptions, CreateImageOptions, RemoveImageOptions, TagImageOptions};
use fs_err as fs;
use futures_util::{StreamExt, TryStreamExt};
use humantime::format_duration;
use serde::{Deserialize, Serialize};

use super::engine::failed;
use super::{Docker, SandboxError};
use crate::host::{Event, Host};
use crate::model::Key;

const DEBIAN: &str = "debian:bookworm-slim";
const BOOTSTRAP: &str = include_str!("../../../images/bootstrap.sh");
const BASE: &str = include_str!("../../../images/base.Dockerfile");
const RUNNER: &str = include_str!("../../../images/runner.Dockerfile");
const BUILDER: &str = include_str!("../../../images/builder.Dockerfile");
/// How long each try at an image may print nothing. apt can hang for good, and a slow machine can be quiet for minutes.
const SILENCES: [Duration; 2] = [Duration::from_mins(5), Duration::from_mins(30)];

/// The engine's digest of an image, which changes with its content as a tag does not.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ImageId(pub String);

/// Whether an image is for running steps or for building a compiler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    Build,
}

impl Purpose {
    /// Our image's tag, which follows its recipe.
    pub fn tag(self) -> String {
        match self {
            Self::Run => tag("runner", &[RUNNER]),
            Self::Build => tag("builder", &[RUNNER, BUILDER]),
        }
    }
}

fn tag(name: &str, recipes: &[&str]) -> String {
    format!("pkgeval-{name}:{:.12}", Key::of("image").with(DEBIAN).with(recipes).finish())
}

impl Docker {
    /// The image `own`, or else ours for `purpose`, if the engine has it.
    pub fn find_image(
        &self,
        host: &Host,
        purpose: Purpose,
        own: Option<&str>,
    ) -> Result<Option<ImageId>, SandboxError> {
        let agreed = if own.is_none() { self.agreed_image_if_here(host, purpose)? } else { None };
        agreed.map_or_else(|| self.inspect(host, own.unwrap_or(&purpose.tag())), |image| Ok(Some(image)))
    }

    /// As [`Self::find_image`], but pulls, fetches or builds what is missing.
    pub fn image(&self, host: &Host, purpose: Purpose, own: Option<&str>) -> Result<ImageId, SandboxError> {
        match (own, host.store.remote()) {
            (None, Some(remote)) => self.shared_image(host, remote, purpose),
            (None, None) => self.own_image(host, purpose),
            (Some(own), _) => {
                self.inspect(host, own)?.map_or_else(|| self.pull(host, own), Ok).map_err(|error| match error {
                    SandboxError::Engine { source, .. } => SandboxError::Pull { name: own.to_owned(), source },
                    other => other,
                })
            }
        }
    }

    /// Ours for `purpose`, as this engine has it or builds it.
    pub(super) fn own_image(&self, host: &Host, purpose: Purpose) -> Result<ImageId, SandboxError> {
        if let Some(image) = self.inspect(host, &purpose.tag())? {
            return Ok(image);
        }
        let (dockerfile, base) = match purpose {
            Purpose::Run => (RUNNER, self.base(host)?),
            Purpose::Build => (BUILDER, self.image(host, Purpose::Run, None)?),
        };
        self.build(host, &purpose.tag(), dockerfile, Some(&base), None)
    }

    fn base(&self, host: &Host) -> Result<ImageId, SandboxError> {
        let stand_in = tag("base", &[BOOTSTRAP, BASE]);
        for name in [DEBIAN, &stand_in] {
            if let Some(image) = self.inspect(host, name)? {
                return Ok(image);
            }
        }
        let refusal = match self.pull(host, DEBIAN) {
            Err(SandboxError::Engine { source, .. }) => source,
            pulled => return pulled,
        };
        host.announce(&format!("Making a base image from this machine's apt sources; the pull failed: {refusal}"));
        let scratch = host.store.scratch()?;
        let mut bootstrap = tokio::process::Command::new("sh");
        bootstrap.args(["-c", BOOTSTRAP]).current_dir(scratch.path()).stdin(Stdio::null()).kill_on_drop(true);
        let output = host.wait(async { bootstrap.output().await })??;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let said =
                format!("{DEBIAN} cannot be pulled, and apt failed too. Name an `image` of your own.\n{}", said.trim());
            return Err(SandboxError::Image { tag: stand_in, said });
        }
        self.build(host, &stand_in, BASE, None, Some(&scratch.path().join("rootfs.tar")))
    }

    pub(super) fn inspect(&self, host: &Host, name: &str) -> Result<Option<ImageId>, SandboxError> {
        match host.wait(self.client.inspect_image(name))? {
            Ok(image) => Ok(image.id.map(ImageId)),
            Err(EngineError::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
            Err(error) => Err(failed(format!("inspect the image {name}"))(error)),
        }
    }

    fn made(&self, host: &Host, tag: &str) -> Result<ImageId, SandboxError> {
        let absent = || SandboxError::Image {
            tag: tag.to_owned(),
            said: "the engine reported success and kept nothing".to_owned(),
        };
        self.inspect(host, tag)?.ok_or_else(absent)
    }

    fn pull(&self, host: &Host, name: &str) -> Result<ImageId, SandboxError> {
        host.announce(&format!("Pulling the image {name}"));
        // Without a tag the engine would pull every tag.
        let tag = (!name.rsplit('/').next().unwrap_or(name).contains([':', '@'])).then(|| "latest".to_owned());
        let options = CreateImageOptions { from_image: Some(name.to_owned()), tag, ..Default::default() };
        let pull = async { self.client.create_image(Some(options), None, None).try_collect::<Vec<_>>().await };
        host.wait(pull)?.map_err(failed(format!("pull the image {name}")))?;
        self.made(host, name)
    }

    fn build(
        &self,
        host: &Host,
        tag: &str,
        dockerfile: &str,
        base: Option<&ImageId>,
        rootfs: Option<&Path>,
    ) -> Result<ImageId, SandboxError> {
        let _alone = host.store.exclusive("images")?;
        if let Some(image) = self.inspect(host, tag)? {
            return Ok(image);
        }
        host.announce(&format!("Building the image {tag}"));
        let scratch = host.store.scratch()?;
        fs::write(scratch.path().join("Dockerfile"), dockerfile)?;
        let mut context = tar::Builder::new(Vec::new());
        context.append_path_with_name(scratch.path().join("Dockerfile"), "Dockerfile")?;
        if let Some(rootfs) = rootfs {
            context.append_path_with_name(rootfs, "rootfs.tar")?;
        }

        // The engine keeps these build arguments out of the image.
        let proxies =
            ["http_proxy", "https_proxy", "no_proxy"].map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
        let mut arguments: HashMap<_, _> = proxies.into_iter().flatten().collect();
        arguments.extend(base.map(|base| ("BASE".to_owned(), base.0.clone())));
        let draft = format!("{tag}-{:.12}", Key::random());
        let options = BuildImageOptions {
            t: Some(draft.clone()),
            buildargs: Some(arguments),
            // Only apt runs here, and it must reach whatever mirror this machine reaches.
            networkmode: Some("host".to_owned()),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let (context, mut said) = (context.into_inner()?, String::new());
        for silence in SILENCES {
            if host.wait(self.try_building(host, tag, options.clone(), context.clone(), silence))?? {
                return self.publish(host, &draft, tag);
            }
            said =
                format!("its build printed nothing for {}; check this machine's apt sources", format_duration(silence));
            host.announce(&format!("Stopped building the image {tag}: {said}"));
        }
        Err(SandboxError::Image { tag: tag.to_owned(), said })
    }

    /// A process with another store may have built the image meanwhile. The first keeps the tag, since what has been
    /// stored is found by the image's id.
    fn publish(&self, host: &Host, draft: &str, tag: &str) -> Result<ImageId, SandboxError> {
        if self.inspect(host, tag)?.is_none() {
            let (name, version) = tag.split_once(':').expect("our tags have both parts");
            let options = TagImageOptions { repo: Some(name.to_owned()), tag: Some(version.to_owned()) };
            host.wait(self.client.tag_image(draft, Some(options)))?.map_err(failed(format!("tag the image {tag}")))?;
        }
        let options = RemoveImageOptions { noprune: true, ..Default::default() };
        if let Err(error) = host.wait(self.client.remove_image(draft, Some(options), None))? {
            tracing::debug!("the image {draft} stays: {error}");
        }
        self.made(host, tag)
    }

    /// Says whether the build came to its end. The engine stops one that nobody listens to.
    async fn try_building(
        &self,
        host: &Host,
        tag: &str,
        options: BuildImageOptions,
        context: Vec<u8>,
        silence: Duration,
    ) -> Result<bool, SandboxError> {
        let mut last_lines = VecDeque::new();
        let mut messages = self.client.build_image(options, None, Some(bollard::body_full(context.into())));
        while let Ok(message) = tokio::time::timeout(silence, messages.next()).await {
            let Some(message) = message else { return Ok(true) };
            let text = message.map(|message| message.stream.unwrap_or_default()).map_err(|error| {
                let said = format!("{error}\n{}", Vec::from(last_lines.clone()).join("\n"));
                SandboxError::Image { tag: tag.to_owned(), said }
            })?;
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                host.tell(Event::Detail(&format!("building the image: {line}")));
                last_lines.push_back(line.to_owned());
            }
            last_lines.drain(..last_lines.len().saturating_sub(12));
        }
        Ok(false)
    }
}
