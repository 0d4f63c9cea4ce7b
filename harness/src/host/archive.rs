//! Reads tarballs in the usual compressions, and writes gzipped ones.

use std::io::{self, BufRead, Read};
use std::path::Path;

use fs_err as fs;
use walkdir::WalkDir;

use super::tree::{self, Skip};
use crate::bounds;
use crate::store::open_up;

/// Tells the compression by the file's first bytes, since a download has no telling name.
pub fn open(tarball: &Path) -> io::Result<tar::Archive<impl Read + use<>>> {
    let mut file = io::BufReader::with_capacity(1 << 16, fs::File::open(tarball)?);
    let decoded: Box<dyn Read + Send> = match file.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(file)),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
        // The second is a skippable frame, with which `pzstd` starts.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(file)?)
        }
        start if start.get(257..262) == Some(b"ustar") => Box::new(file),
        _ => return Err(io::Error::other("it is not a tarball, plain or compressed by gzip, xz, zstd or bzip2")),
    };
    Ok(tar::Archive::new(io::BufReader::with_capacity(1 << 18, decoded)))
}

/// Refuses a member that would land outside `destination`, by its name or through a link.
pub fn unpack(tarball: &Path, destination: &Path) -> io::Result<()> {
    unpack_from(open(tarball)?, destination, &tree::nothing)
}

/// As [`unpack`], for a tarball that is open. `skip` is given each member's path within it.
pub fn unpack_from(mut tarball: tar::Archive<impl Read>, destination: &Path, skip: Skip<'_>) -> io::Result<()> {
    fs::create_dir_all(destination)?;
    let mut size = 0_u64;
    for member in tarball.entries()? {
        let mut member = member?;
        size = size.saturating_add(member.size());
        bounds::ARCHIVE.check(size)?;
        if skip(&member.path()?) {
            continue;
        }
        if !member.unpack_in(destination)? {
            return Err(io::Error::other(format!("its member {} leads outside it", member.path()?.display())));
        }
        // A read-only folder would keep its own members out.
        if member.header().entry_type().is_dir() {
            let path = member.path()?;
            open_up(&destination.join(path.strip_prefix("/").unwrap_or(&path)))?;
        }
    }
    open_up(destination)
}

/// Packs a folder as a tarball, which appears whole or not at all.
pub fn pack(folder: &Path, tarball: &Path, skip: Skip<'_>) -> io::Result<()> {
    let partial = tarball.with_extension("partial");
    let mut packer =
        tar::Builder::new(flate2::write::GzEncoder::new(fs::File::create(&partial)?, flate2::Compression::fast()));
    packer.follow_symlinks(false);
    let is_kept = |file: &walkdir::DirEntry| file.file_name() != ".git" && !skip(file.path());
    for file in WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_kept) {
        let file = file?;
        packer.append_path_with_name(file.path(), file.path().strip_prefix(folder).unwrap_or(file.path()))?;
    }
    packer.into_inner()?.finish()?;
    fs::rename(partial, tarball)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::MetadataExt;

    use tar::EntryType::{self, Directory, Link, Regular, Symlink};

    use super::*;

    /// The library's own setters refuse such names.
    fn member(kind: EntryType, name: &str, link: &str, size: u64) -> tar::Header {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(link).unwrap();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o500);
        header.set_mtime(1);
        header.set_cksum();
        header
    }

    fn unpack_in(folder: &Path, members: &[tar::Header]) -> io::Result<()> {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        members.iter().try_for_each(|header| packed.write_all(header.as_bytes()))?;
        fs::write(folder.join("packed"), packed.finish()?)?;
        unpack(&folder.join("packed"), &folder.join("inside"))
    }

    #[test]
    fn no_member_reaches_outside() {
        let outside = tempfile::tempdir().unwrap();
        let (name, kept) = (outside.path().to_str().unwrap(), outside.path().join("kept"));
        fs::write(&kept, "mine").unwrap();
        let state =
            || [outside.path(), &kept].map(|path| fs::metadata(path).map(|it| (it.mode(), it.nlink())).unwrap());
        let before = state();
        let link = || member(Symlink, "link", name, 0);
        for (members, is_refused) in [
            (vec![member(Regular, "../beside", "", 0)], true),
            (vec![link(), member(Regular, "link/kept", "", 0)], true),
            (vec![link(), member(Directory, "link/", "", 0)], true),
            (vec![member(Link, "hard", &format!("{name}/kept"), 0)], true),
            (vec![member(Directory, name, "", 0), member(Regular, &format!("{name}/kept"), "", 0)], false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            assert_eq!(unpack_in(folder.path(), &members).is_err(), is_refused, "{members:?}");
            assert!(!folder.path().join("beside").exists());
            assert_eq!((fs::read_to_string(&kept).unwrap().as_str(), state()), ("mine", before), "{members:?}");
        }
    }

    #[test]
    fn every_compression_is_read_to_the_end_of_its_last_stream() {
        type Compress = fn(&[u8]) -> Vec<u8>;
        fn all(mut encoder: impl Read) -> Vec<u8> {
            let mut bytes = Vec::new();
            encoder.read_to_end(&mut bytes).unwrap();
            bytes
        }
        let compressions: [(&str, Compress); 5] = [
            ("none", <[u8]>::to_vec),
            ("gzip", |plain| all(flate2::read::GzEncoder::new(plain, flate2::Compression::fast()))),
            ("xz", |plain| all(liblzma::read::XzEncoder::new(plain, 1))),
            ("zstd", |plain| zstd::encode_all(plain, 1).unwrap()),
            ("bzip2", |plain| all(bzip2::read::BzEncoder::new(plain, bzip2::Compression::fast()))),
        ];
        for (name, compress) in compressions {
            let folder = tempfile::tempdir().unwrap();
            let streams = ["first", "last"].map(|file| compress(member(Regular, file, "", 0).as_bytes()));
            fs::write(folder.path().join("packed"), streams.concat()).unwrap();
            unpack(&folder.path().join("packed"), &folder.path().join("inside")).unwrap();
            assert!(folder.path().join("inside/last").is_file(), "{name}");
        }
    }

    #[test]
    fn an_error_page_or_an_empty_file_is_no_tarball() {
        for text in ["<html>Not found</html>", ""] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("packed"), text).unwrap();
            let error = unpack(&folder.path().join("packed"), &folder.path().join("inside")).unwrap_err();
            assert!(error.to_string().starts_with("it is not a tarball"), "{error}");
        }
    }

    #[test]
    fn a_huge_member_is_refused_before_it_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let error = unpack_in(folder.path(), &[member(Regular, "huge", "", 1 << 40)]).unwrap_err();
        assert_eq!(error.to_string(), "it is over the limit of 32.0 GiB");
        assert!(!folder.path().join("inside/huge").exists());
    }
}
