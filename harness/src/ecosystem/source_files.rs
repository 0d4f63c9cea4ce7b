//! Reads a package's source files, for a reduction.

use std::io;
use std::path::Path;
use std::sync::Arc;

use walkdir::WalkDir;

use crate::bounds;

/// The files below `folder` with that `extension`, each with its path there. Links are left as they are, and so are
/// files that are not in UTF-8.
pub fn read(folder: &Path, extension: &str) -> io::Result<Vec<(String, Arc<str>)>> {
    let mut found = Vec::new();
    for file in WalkDir::new(folder) {
        let file = file?;
        let path = file.path().strip_prefix(folder).ok().and_then(Path::to_str);
        if let Some(path) = path
            && file.file_type().is_file()
            && file.path().extension() == Some(extension.as_ref())
            && let (text, _, false) = encoding_rs::UTF_8.decode(&bounds::TEXT.read(file.path())?)
        {
            found.push((path.to_owned(), text.replace("\r\n", "\n").into()));
        }
    }
    Ok(found)
}
