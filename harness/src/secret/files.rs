//! Secrets in the files that a container or a library has left. No link is followed.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use fs_err as fs;
use walkdir::WalkDir;

use super::{MaskedStream, Secrets};

const CHUNK: u64 = 1 << 20;

/// Whether one is in the content, the name or the target of anything in `folder`, which need not exist.
pub fn appears_below(secrets: &Secrets, folder: &Path) -> io::Result<bool> {
    if secrets.is_empty() || !folder.exists() {
        return Ok(false);
    }
    for file in WalkDir::new(folder) {
        let file = file?;
        if secrets.appear_in(file.file_name().as_bytes())
            || (file.file_type().is_symlink() && secrets.appear_in(fs::read_link(file.path())?.as_os_str().as_bytes()))
            || (file.file_type().is_file() && appears_in_file(secrets, file.path())?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Writes anew each file in `folder` that holds one.
pub fn mask_below(secrets: &Arc<Secrets>, folder: &Path) -> io::Result<()> {
    if secrets.is_empty() || !folder.exists() {
        return Ok(());
    }
    for file in WalkDir::new(folder).sort_by_file_name() {
        let file = file?;
        if file.file_type().is_file() && appears_in_file(secrets, file.path())? {
            mask_file(secrets, file.path())?;
        }
    }
    Ok(())
}

fn appears_in_file(secrets: &Secrets, path: &Path) -> io::Result<bool> {
    let (mut file, mut window, overlap) = (fs::File::open(path)?, Vec::new(), secrets.longest());
    while file.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
        if secrets.appear_in(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(overlap));
    }
    Ok(false)
}

fn mask_file(secrets: &Arc<Secrets>, path: &Path) -> io::Result<()> {
    let mut original = fs::File::open(path)?;
    let permissions = original.metadata()?.permissions();
    fs::remove_file(path)?;
    let (mut masked, mut stream) = (fs::File::create_new(path)?, MaskedStream::new(Arc::clone(secrets)));
    loop {
        let (mut chunk, mut ready) = (Vec::new(), Vec::<u8>::new());
        let is_over = original.by_ref().take(CHUNK).read_to_end(&mut chunk)? == 0;
        match is_over {
            true => stream.flush(&mut |bytes| ready.extend(bytes)),
            false => stream.feed(&chunk, &mut |bytes| ready.extend(bytes)),
        }
        io::Write::write_all(&mut masked, &ready)?;
        if is_over {
            return masked.set_permissions(permissions);
        }
    }
}
