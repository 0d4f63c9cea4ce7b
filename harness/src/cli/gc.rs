//! `pkgeval gc`: makes room in the store.

use bytesize::ByteSize;

use super::output::{code, print};
use super::setup::{open_store, store_fault};
use crate::fault::Fault;
use crate::model::counted;
use crate::store;

pub fn gc(max_size: ByteSize, dry_run: bool) -> Result<u8, Fault> {
    let collection = match dry_run {
        true => store::preview_collection(&store::default_root()?, max_size.as_u64()).map_err(store_fault)?,
        false => open_store()?.collect(max_size.as_u64())?,
    };
    let verb = if dry_run { "Would remove" } else { "Removed" };
    print(&format!(
        "{verb} {} of {}; {} left.\n",
        counted(collection.removed, "item"),
        ByteSize(collection.freed),
        ByteSize(collection.left)
    ))?;
    if collection.in_use > 0 {
        print(&format!("Kept {} that a running evaluation may be using.\n", counted(collection.in_use, "item")))?;
    }
    Ok(code::NO_REGRESSION)
}
