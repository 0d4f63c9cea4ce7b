//! Gives all machines that share a remote the same build of a compiler, since neither of two loads what the other has compiled.

use super::{Effort, NoToolchain, Provider};
use crate::model::Key;
use crate::store::{Draft, Entry, EntryKind, EntryName};

impl Provider<'_> {
    /// The remote's build comes before one that was made here without it.
    pub(super) fn find_build(&self, key: Key) -> Result<Option<Entry<()>>, NoToolchain> {
        let (store, name) = (&self.host.store, EntryName::new(EntryKind::Toolchains, key));
        Ok(match store.find(name.kind, key)? {
            found if self.effort == Effort::Dry => found,
            Some(own) => Some(store.share_or_adopt(name, own, |()| true)?),
            None => store.find_shared(name.kind, key)?,
        })
    }

    /// Of several processes and machines that lack it, one builds it and the others wait.
    pub(super) fn build_once(
        &self,
        key: Key,
        variant: &str,
        build: impl FnOnce(&Draft) -> Result<(), NoToolchain>,
    ) -> Result<Entry<()>, NoToolchain> {
        let (store, name) = (&self.host.store, EntryName::new(EntryKind::Toolchains, key));
        if let Some(entry) = self.find_build(key)? {
            return Ok(entry);
        }
        self.unless_dry()?;
        let _alone = store.exclusive(&key.to_string())?;
        let _claim = self.host.claim_or_wait(name, &format!("the compiler of {variant}"))?;
        match self.find_build(key)? {
            Some(entry) => Ok(entry),
            None => Ok(store.share_or_adopt(name, store.find_or_make(name.kind, key, build)?, |()| true)?),
        }
    }
}
