//! An entry's files as one compressed tarball. Their times are kept to the nanosecond, since compiled code records them.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fs_err as fs;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use walkdir::WalkDir;

use crate::bounds;
use crate::store::open_up;

/// The key of POSIX's extended header for a time with a fraction.
const MODIFIED: &str = "mtime";

pub fn pack(folder: &Path, tarball: &Path) -> io::Result<()> {
    let mut packer = tar::Builder::new(zstd::Encoder::new(fs::File::create(tarball)?, 1)?);
    packer.follow_symlinks(false);
    packer.sparse(false);
    for file in WalkDir::new(folder).follow_root_links(false) {
        let file = file?;
        let (kind, metadata) = (file.file_type(), file.metadata()?);
        if kind.is_file() || kind.is_dir() || kind.is_symlink() {
            let time = format!("{}.{:09}", metadata.mtime(), metadata.mtime_nsec());
            packer.append_pax_extensions([(MODIFIED, time.as_bytes())])?;
            let name = Path::new(".").join(file.path().strip_prefix(folder).unwrap_or(file.path()));
            packer.append_path_with_name(file.path(), name)?;
        }
    }
    packer.into_inner()?.finish().map(drop)
}

pub fn unpack(tarball: &Path, folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    let mut archive = tar::Archive::new(zstd::Decoder::new(fs::File::open(tarball)?)?);
    // No member may take the place of a folder, or the times below could be set through a link.
    archive.set_overwrite(false);
    let (mut size, mut times) = (0_u64, Vec::new());
    for member in archive.entries()? {
        let mut member = member?;
        size = size.saturating_add(member.size());
        bounds::ARCHIVE.check(size)?;
        let (time, name) = (modified(&mut member), member.path()?.into_owned());
        if name.has_root() || !member.unpack_in(folder)? {
            return Err(io::Error::other(format!("its member {} leads outside it", name.display())));
        }
        let path = folder.join(name);
        // A read-only folder would keep its own members out.
        if member.header().entry_type().is_dir() {
            open_up(&path)?;
        }
        times.extend(time.map(|time| (path, time)));
    }
    // A folder's time changes with each member that it gets.
    for (path, time) in times {
        let both = Timestamps { last_access: time, last_modification: time };
        utimensat(CWD, &path, &both, AtFlags::SYMLINK_NOFOLLOW)?;
    }
    Ok(())
}

fn modified(member: &mut tar::Entry<'_, impl io::Read>) -> Option<Timespec> {
    let header = member.pax_extensions().ok()??.flatten().find(|header| header.key() == Ok(MODIFIED))?;
    let (seconds, fraction) = header.value().ok()?.split_once('.')?;
    Some(Timespec { tv_sec: seconds.parse().ok()?, tv_nsec: fraction.parse().ok()? })
}

pub fn hash(tarball: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(fs::File::open(tarball)?)?.finalize().to_string())
}
