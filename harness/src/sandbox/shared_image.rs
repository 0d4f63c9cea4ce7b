//! Gives all machines that share a remote the same images. Two builds of one image get different ids, and an id is
//! part of every step's key.

use std::io::Write;

use bollard::query_parameters::{ImportImageOptions, TagImageOptions};
use fs_err as fs;
use futures_util::TryStreamExt;

use super::engine::failed;
use super::{Docker, ImageId, Purpose, SandboxError};
use crate::fault::with_causes;
use crate::host::Host;
use crate::model::Key;
use crate::store::{EntryKind, EntryName, Remote, Sharing};

const TARBALL: &str = "image.tar";

/// Of the note that has the id of the image which all use.
fn note_name(purpose: Purpose) -> EntryName {
    EntryName::new(EntryKind::Notes, Key::of("shared image").with(&purpose.tag()).finish())
}

fn tarball_name(image: &ImageId) -> EntryName {
    EntryName::new(EntryKind::Downloads, Key::of("saved image").with(image).finish())
}

/// The image that the remote's machines use, which this one need not have. While the remote is away, it is the last
/// that this store has heard of.
pub fn agreed_image(host: &Host, purpose: Purpose) -> std::io::Result<Option<ImageId>> {
    let (Some(remote), name) = (host.store.remote(), note_name(purpose)) else { return Ok(None) };
    if !host.store.fetch(name) && remote.is_available() {
        return Ok(None);
    }
    let image = host.store.find::<ImageId>(name.kind, name.key)?.map(|note| note.record);
    Ok(image.inspect(|image| remote.note_use_of(tarball_name(image))))
}

impl Docker {
    /// Where that cannot be had, it is this engine's own, which the remote then gets.
    pub(super) fn shared_image(&self, host: &Host, remote: &Remote, purpose: Purpose) -> Result<ImageId, SandboxError> {
        if let Some(image) = self.agreed_image_if_here(host, purpose)? {
            return Ok(image);
        }
        let _alone = host.store.exclusive(&purpose.tag())?;
        let mut _claim = None;
        if agreed_image(host, purpose)?.is_none() {
            _claim = host.claim_or_wait(note_name(purpose), &format!("the image {}", purpose.tag()))?;
        }
        if let Some(image) = self.fetch_image(host, remote, purpose)? {
            return Ok(image);
        }
        let image = self.own_image(host, purpose)?;
        // The remote may have been away before that build. Its image is replaced only if it says that it has none.
        if let Some(image) = self.fetch_image(host, remote, purpose)? {
            return Ok(image);
        }
        if remote.is_writable()
            && remote.is_available()
            && let Err(error) = self.save(host, remote, purpose, &image)
        {
            host.check_interrupt()?;
            remote.complain(&format!("does not get this machine's image: {}", with_causes(&error)));
        }
        Ok(image)
    }

    pub(super) fn agreed_image_if_here(&self, host: &Host, purpose: Purpose) -> Result<Option<ImageId>, SandboxError> {
        agreed_image(host, purpose)?.map_or(Ok(None), |image| self.inspect(host, &image.0))
    }

    /// There is none if the remote has none, or is away. If this engine cannot use it, it is the engine's own.
    fn fetch_image(&self, host: &Host, remote: &Remote, purpose: Purpose) -> Result<Option<ImageId>, SandboxError> {
        let Some(image) = agreed_image(host, purpose)? else { return Ok(None) };
        match self.load(host, purpose, &image) {
            Ok(is_loaded) => Ok(is_loaded.then_some(image)),
            Err(error) => {
                host.check_interrupt()?;
                remote.complain(&format!("has an image that this engine cannot use: {}", with_causes(&error)));
                self.own_image(host, purpose).map(Some)
            }
        }
    }

    /// Says whether the engine now has it.
    fn load(&self, host: &Host, purpose: Purpose, image: &ImageId) -> Result<bool, SandboxError> {
        if self.inspect(host, &image.0)?.is_some() {
            return Ok(true);
        }
        host.announce(&format!("Fetching the image {}", purpose.tag()));
        let name = tarball_name(image);
        let Some(entry) = host.store.find_shared::<()>(name.kind, name.key)? else { return Ok(false) };
        let file = host.wait(tokio::fs::File::open(entry.data().join(TARBALL)))??;
        let chunks = tokio_util::io::ReaderStream::with_capacity(file, 1 << 20);
        let options = ImportImageOptions { quiet: true, ..Default::default() };
        let load = async { self.client.import_image_stream(options, chunks, None).try_collect::<Vec<_>>().await };
        host.wait(load)?.map_err(failed("load it"))?;
        // `docker image prune` removes an image that has no tag. The usual one stays where it is, for other stores.
        let tag = purpose.tag();
        let (repository, recipe) = tag.split_once(':').expect("our tags have both parts");
        let tag = format!("{recipe}-{:.12}", image.0.trim_start_matches("sha256:"));
        let options = TagImageOptions { repo: Some(repository.to_owned()), tag: Some(tag) };
        host.wait(self.client.tag_image(&image.0, Some(options)))?.map_err(failed("find it by its id"))?;
        Ok(true)
    }

    fn save(&self, host: &Host, remote: &Remote, purpose: Purpose, image: &ImageId) -> Result<(), SandboxError> {
        host.announce(&format!("Uploading the image {}", purpose.tag()));
        let (store, name, note) = (&host.store, tarball_name(image), note_name(purpose));
        let draft = store.draft()?;
        fs::create_dir(draft.data())?;
        let mut file = fs::File::create(draft.data().join(TARBALL))?;
        host.wait(async {
            let mut chunks = std::pin::pin!(self.client.export_image(&image.0));
            while let Some(chunk) = chunks.try_next().await.map_err(failed("save it"))? {
                file.write_all(&chunk)?;
            }
            Ok::<_, SandboxError>(())
        })??;
        store.share_now(name, &store.publish(name.kind, name.key, draft, ())?, Sharing::Replace);
        if remote.is_available() {
            store.share_now(note, &store.publish(note.kind, note.key, store.draft()?, image)?, Sharing::Replace);
        }
        Ok(())
    }
}
