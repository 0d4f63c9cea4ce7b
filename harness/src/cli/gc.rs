//! `pkgeval gc`: makes room in the store and on its remote.

use bytesize::ByteSize;

use super::args::Gc;
use super::output::{code, print, say};
use super::setup::{open_store, remote_in_effect, store_config, store_fault};
use crate::config::RemoteMode;
use crate::fault::Fault;
use crate::model::counted;
use crate::store::{self, Collection};

pub fn gc(Gc { max_size, max_remote_size, store, dry_run }: &Gc) -> Result<u8, Fault> {
    let (address, mode) = remote_in_effect(&store_config(store.config.as_deref())?, false)?;
    let collection = match dry_run {
        true => store::preview_collection(&store::default_root()?, max_size.as_u64()).map_err(store_fault)?,
        false => open_store()?.collect(max_size.as_u64())?,
    };
    show(&collection, "", *dry_run)?;
    let Some(address) = address else { return Ok(code::NO_REGRESSION) };
    if mode != RemoteMode::ReadWrite {
        say(&format!("The remote {address} is read-only here, and stays as it is."));
        return Ok(code::NO_REGRESSION);
    }
    let collection = store::collect_remote(&address, max_remote_size.as_u64(), *dry_run)?;
    show(&collection, &format!(" from {address}"), *dry_run).map(|()| code::NO_REGRESSION)
}

fn show(collection: &Collection, place: &str, dry_run: bool) -> Result<(), Fault> {
    let verb = if dry_run { "Would remove" } else { "Removed" };
    print(&format!(
        "{verb} {} of {}{place}; {} left.\n",
        counted(collection.removed, "item"),
        ByteSize(collection.freed),
        ByteSize(collection.left)
    ))?;
    if collection.in_use > 0 {
        print(&format!("Kept {} that a running evaluation may be using.\n", counted(collection.in_use, "item")))?;
    }
    Ok(())
}
