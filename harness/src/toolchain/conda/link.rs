//! Puts an unpacked conda package's files into an installation, patched for the path that it has in containers.
//!
//! No link script is run: some start the compiler on this machine, and wait for a network.

use std::io::{self, Write};
use std::path::{Component, Path};
use std::time::Duration;

use fs_err as fs;
use memchr::memmem;
use rattler_conda_types::package::{FileMode, PathType, PathsJson, PrefixPlaceholder};

use crate::host::tree::Skip;

/// A file that `installation` has already is replaced. Its own path must be canonical.
pub fn link(package: &Path, installation: &Path, prefix: &str, skip: Skip<'_>) -> io::Result<()> {
    let package = &fs::canonicalize(package)?;
    for entry in PathsJson::from_package_directory_with_deprecated_fallback(package)?.paths {
        let path = &entry.relative_path;
        if skip(path) {
            continue;
        }
        let (source, target) = (package.join(path), installation.join(path));
        if !stays_inside(package, path)? || !stays_inside(installation, path)? {
            return Err(io::Error::other(format!("its file {} leads outside it", path.display())));
        }
        if entry.path_type == PathType::Directory {
            fs::create_dir_all(&target)?;
            continue;
        }
        fs::create_dir_all(target.parent().unwrap_or(installation))?;
        match (source.is_symlink(), fs::symlink_metadata(&target)) {
            // Another package has made a folder of it, and its files stay.
            (true, Ok(existing)) if existing.is_dir() => continue,
            (_, Ok(_)) => fs::remove_file(&target)?,
            (_, Err(_)) => {}
        }
        match &entry.prefix_placeholder {
            _ if source.is_symlink() => fs::os::unix::fs::symlink(fs::read_link(&source)?, &target)?,
            Some(placeholder) => copy_patched(package, &source, &target, placeholder, prefix)?,
            None => fs::hard_link(&source, &target)?,
        }
    }
    Ok(())
}

/// Whether the folder that holds `path` lies in `root`, with any link followed.
fn stays_inside(root: &Path, path: &Path) -> io::Result<bool> {
    let whole = root.join(path);
    let nearest = whole.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(root);
    Ok(path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        && fs::canonicalize(nearest)?.starts_with(root))
}

fn copy_patched(
    package: &Path,
    source: &Path,
    target: &Path,
    PrefixPlaceholder { file_mode, placeholder, .. }: &PrefixPlaceholder,
    prefix: &str,
) -> io::Result<()> {
    let mut bytes = fs::read(source)?;
    match file_mode {
        FileMode::Text => bytes = replace(&bytes, placeholder.as_bytes(), prefix.as_bytes()),
        FileMode::Binary => patch_c_strings(&mut bytes, placeholder, prefix)?,
    }
    let (mut file, original) = (fs::File::create_new(target)?, fs::metadata(source)?);
    file.write_all(&bytes)?;
    file.set_permissions(original.permissions())?;
    // It is newer than all that was made from it, and the same on every machine, since Julia's caches record it.
    let packed = fs::metadata(package.join("info/about.json")).unwrap_or(original).modified()?;
    file.file().set_modified(packed + Duration::from_secs(1))
}

fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut replaced, mut rest) = (Vec::with_capacity(bytes.len()), 0);
    for start in memmem::find_iter(bytes, old) {
        replaced.extend_from_slice(&bytes[rest..start]);
        replaced.extend_from_slice(new);
        rest = start + old.len();
    }
    replaced.extend_from_slice(&bytes[rest..]);
    replaced
}

/// Nothing else in the file may move, so each string gets shorter and is filled up with zeros. Its characters
/// take 1, 2 or 4 bytes.
fn patch_c_strings(bytes: &mut [u8], placeholder: &str, prefix: &str) -> io::Result<()> {
    if placeholder.len() < prefix.len() {
        return Err(io::Error::other(format!("its placeholder {placeholder} is shorter than {prefix}")));
    }
    for width in [1, 2, 4] {
        let encode = |text: &str| Vec::from_iter(text.bytes().flat_map(|byte| [byte, 0, 0, 0].into_iter().take(width)));
        let (old, new, mut from) = (encode(placeholder), encode(prefix), 0);
        while let Some(offset) = memmem::find(&bytes[from..], &old) {
            let rest = &mut bytes[from + offset..];
            let characters = rest.chunks_exact(width).take_while(|unit| unit.iter().any(|&byte| byte != 0)).count();
            let string = &mut rest[..characters * width];
            let mut patched = replace(string, &old, &new);
            patched.resize(string.len(), 0);
            string.copy_from_slice(&patched);
            from += offset + string.len();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use serde_json::{Value, json};

    use super::*;

    fn package(folder: &Path, files: &[(&str, &str)], paths: Value) {
        let listing = json!({"paths": paths, "paths_version": 1}).to_string();
        for (path, text) in files.iter().chain(&[("info/paths.json", &*listing)]) {
            fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
            fs::write(folder.join(path), text).unwrap();
        }
    }

    #[test]
    fn texts_get_the_prefix_and_programs_keep_their_length() {
        let folder = tempfile::tempdir().unwrap();
        let [source, installation] = ["package", "installation"].map(|name| folder.path().join(name));
        let wide = |text: &str| String::from_iter(text.chars().flat_map(|letter| [letter, '\0']));
        let program = format!("x\0/built/here/a:/built/here/b\0y{}", wide("/built/here/c\0z"));
        let patched = |path, mode| json!({"_path": path, "path_type": "hardlink", "file_mode": mode, "prefix_placeholder": "/built/here"});
        let plain = json!({"_path": "doc", "path_type": "hardlink"});
        let unused = json!({"_path": "share/doc/rust/html/index.html", "path_type": "hardlink"});
        let paths = json!([patched("bin/script", "text"), patched("bin/program", "binary"), plain, unused]);
        package(
            &source,
            &[("bin/script", "#!/built/here/sh"), ("bin/program", &program), ("doc", "/built/here")],
            paths,
        );
        fs::create_dir(&installation).unwrap();
        fs::write(installation.join("doc"), "another package's").unwrap();

        link(&source, &installation, "/opt", &|file| file.starts_with("share/doc/rust/html")).unwrap();
        let read = |path| fs::read_to_string(installation.join(path)).unwrap();
        assert_eq!([read("bin/script"), read("doc")], ["#!/opt/sh", "/built/here"]);
        let (narrow_gap, wide_rest) = ("\0".repeat(14), wide(&format!("/opt/c{}\0z", "\0".repeat(7))));
        assert_eq!(read("bin/program"), format!("x\0/opt/a:/opt/b{narrow_gap}\0y{wide_rest}"));
        assert_eq!(fs::read_to_string(source.join("bin/program")).unwrap(), program);
    }

    #[test]
    fn no_file_is_read_or_written_outside() {
        let folder = tempfile::tempdir().unwrap();
        let [source, installation, outside] = ["package", "installation", "outside"].map(|it| folder.path().join(it));
        package(&outside, &[("kept", "mine")], json!([]));
        package(&source, &[("written/kept", "theirs")], json!([]));
        fs::create_dir(&installation).unwrap();
        symlink(&outside, source.join("read")).unwrap();
        symlink(&outside, installation.join("written")).unwrap();
        for path in ["../outside/kept", outside.join("kept").to_str().unwrap(), "read/kept", "written/kept"] {
            package(&source, &[], json!([{"_path": path, "path_type": "hardlink"}]));
            let error = link(&source, &installation, "/opt", &crate::host::tree::nothing).unwrap_err();
            assert!(error.to_string().ends_with("leads outside it"), "{path}: {error}");
            assert_eq!(fs::read_to_string(outside.join("kept")).unwrap(), "mine");
        }
    }
}
