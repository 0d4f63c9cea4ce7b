//! Builds a compiler from a git repository, in a container, once for each tree and recipe.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use fs_err as fs;
use regex::Regex;

use super::{Effort, NoToolchain, PREFIX, Provider, Unpacked};
use crate::config::{GitSource, Variant};
use crate::fault::Mistake;
use crate::host::git::Repository;
use crate::host::tree::{self, TreeHash};
use crate::host::{Event, processor};
use crate::model::{DIRTY, Key, Limits, printable, without_escapes};
use crate::sandbox::{Container, Exit, ImageId, Input, Purpose, Sandbox, agreed_image, run_masked};
use crate::store::{Draft, Entry, EntryKind, Scratch, open_up};

/// A folder that lasts from one build to the next.
pub const BUILD_CACHE: &str = "/cache";
/// The same for every build, which the compiler cache relies on.
const SOURCE: &str = "/build/source";

/// How to turn the source in the working directory into an installation in `$PKGEVAL_PREFIX`.
#[derive(serde::Serialize)]
pub struct BuildScript {
    pub command: Vec<String>,
    /// By their path in the container.
    pub files: BTreeMap<String, String>,
}

/// A copy of a compiler's source at one revision, ready to be built.
pub struct Checkout {
    git: GitSource,
    files: Scratch,
    tree: TreeHash,
    /// They are no part of the tree.
    submodules: String,
    /// Ends in [`DIRTY`] if the working tree differs from it.
    commit: Option<String>,
    stamp: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
#[error("the build of variant `{variant}` {ending}:\n\n{excerpt}\n\nIts whole log is {}", .log.display())]
struct BuildError {
    variant: String,
    ending: String,
    excerpt: String,
    log: PathBuf,
}

impl Provider<'_> {
    pub(super) fn check_out(
        &self,
        git: &GitSource,
        repository: &Repository<'_>,
        commit: Option<String>,
    ) -> Result<Checkout, NoToolchain> {
        let files = self.host.store.scratch_path();
        let exported = if git.is_working_tree() { None } else { commit.as_deref() };
        match exported {
            Some(commit) => repository.export(commit, files.path())?,
            None => repository.export_working_tree(files.path())?,
        }
        let submodules = repository.submodules(exported)?;
        let stamp = commit.as_ref().map(|commit| self.compiler.build_stamp(repository, commit.trim_end_matches(DIRTY)));
        let (stamp, tree) = (stamp.transpose()?.unwrap_or_default(), TreeHash::of(files.path(), &tree::nothing)?);
        Ok(Checkout { git: git.clone(), tree, submodules, files, commit, stamp })
    }

    pub(super) fn build(&self, variant: &Variant, checkout: Checkout) -> Result<Unpacked, NoToolchain> {
        let (store, git) = (&self.host.store, &checkout.git);
        let script = self.compiler.build_script(variant, git);
        let key_with = |image: &ImageId| {
            let mut key = Key::of("build").with(&checkout.tree).with(&checkout.submodules).with(image).with(&script);
            // Its flags can tune a build to the processor that it finds.
            key = key.with(&processor()?);
            for (target, host) in &git.buildmounts {
                key = key.with(target).with(&tree::content_id(store, host)?);
            }
            Ok::<_, io::Error>(key.finish())
        };
        // A machine that builds nothing can do without the image.
        if git.builder.is_none()
            && let Some(image) = agreed_image(self.host, Purpose::Build)?
            && let Some(entry) = self.find_build(key_with(&image)?)?
        {
            return Ok(built(&entry, checkout.commit));
        }
        let image = self.image(Purpose::Build, git.builder.as_deref())?;
        let id = key_with(&image)?;
        let entry = self.build_once(id, &variant.name, |draft| {
            let failure = Key::of("failed build").with(&id).finish();
            if let Some(earlier) = store.find::<String>(EntryKind::Notes, failure)?
                && self.effort == Effort::Sparing
            {
                return Err(NoToolchain::Unusable(Mistake::new(earlier.record).into()));
            }
            let machine = self.docker.capacity();
            let cpus = self.host.jobs.unwrap_or(machine.cores) as u32;
            let limits = Limits {
                time: git.buildtime,
                idle: git.buildtime,
                memory: machine.memory,
                disk: u64::MAX,
                processes: 32_768,
                cpus,
                network: true,
                ..Limits::default()
            };
            let mut container = Container::new(&image, limits, &script.command);
            container.workdir = SOURCE.to_owned();
            container.env.extend(checkout.stamp.iter().cloned());
            container.inherits.extend(self.compiler.info().server_variables.iter().map(ToString::to_string));
            container.set_env("PKGEVAL_SUBMODULES", &checkout.submodules);
            container.set_env("PKGEVAL_PREFIX", PREFIX);
            container.set_env("PKGEVAL_JOBS", cpus.to_string());
            container.inputs.extend([
                Input::Copy { host: checkout.files.path().to_owned(), target: SOURCE.to_owned() },
                Input::Folder { target: PREFIX.to_owned() },
                Input::Writable { host: store.cache("build")?, target: BUILD_CACHE.to_owned() },
            ]);
            script.files.iter().for_each(|(target, text)| container.add_text(target, text));
            git.buildmounts.iter().for_each(|(target, host)| container.add_read_only(target, host));
            container.outputs.push((PREFIX.to_owned(), "prefix".to_owned()));
            self.run_build(variant, &container, draft, failure)
        })?;
        Ok(built(&entry, checkout.commit))
    }

    /// A failure that was not for want of time, memory, disk or a download is noted under `note`.
    fn run_build(&self, variant: &Variant, container: &Container, draft: &Draft, note: Key) -> Result<(), NoToolchain> {
        // The log is written where it can be followed meanwhile, and found after a failure.
        let log = self.host.store.cache("build-logs")?.join(format!("{}.log", Key::random()));
        self.host.announce(&format!("Building the compiler of {}; its log is {}", variant.name, log.display()));
        let mut file = fs::File::create(&log)?;
        let mut written = Ok(());
        let mut relay = |bytes: &[u8]| {
            if written.is_ok() {
                written = file.write_all(bytes);
            }
            if let Some(line) = String::from_utf8_lossy(bytes).lines().rfind(|line| !line.trim().is_empty()) {
                self.host.tell(Event::Detail(&without_escapes(line)));
            }
        };
        let exit = run_masked(self.docker, self.host, container, &draft.data(), &mut relay, &|| {})?;
        written?;

        let prefix = draft.data().join("prefix");
        let has_compiler = self.compiler.info().program(&prefix).is_some();
        if let Some(ending) = failure(&exit, container, has_compiler) {
            let excerpt = excerpt(&log, exit.ending.stopped.is_none() && exit.ending.exit_code != 0)?;
            let is_the_sources = exit.ending.limit().is_none() && !shows_fault_of_machine(&log)?;
            let error = BuildError { variant: variant.name.clone(), ending, excerpt, log };
            if is_the_sources {
                self.host.store.publish(EntryKind::Notes, note, self.host.store.draft()?, error.to_string())?;
            }
            return Err(NoToolchain::Unusable(error.into()));
        }
        open_up(&prefix)?;
        Ok(fs::rename(log, draft.log())?)
    }
}

/// Two builds of one recipe differ, and neither loads what the other has precompiled.
fn built(entry: &Entry<()>, commit: Option<String>) -> Unpacked {
    Unpacked { commit, build_log: Some(entry.log()), ..Unpacked::at(entry.id, entry.data().join("prefix")) }
}

fn failure(exit: &Exit, container: &Container, has_compiler: bool) -> Option<String> {
    Some(match (exit.ending.stopped, exit.ending.exit_code) {
        (Some(_), _) => {
            format!("reached its time limit of {} (`buildtime`)", humantime::format_duration(container.limits.time))
        }
        (None, 0) if has_compiler => return None,
        (None, 0) => "left no compiler in $PKGEVAL_PREFIX".to_owned(),
        (None, _) if exit.ending.out_of_memory => "ran out of memory; try fewer --jobs".to_owned(),
        (None, code) => format!("failed with exit code {code}"),
    })
}

/// Whether a download failed or the disk was full, in the words of curl, wget, git, cargo, Python and Julia's build.
fn shows_fault_of_machine(log: &Path) -> io::Result<bool> {
    static FAULT: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        let forms = concat!(
            r"(?i-u)curl: \(\d+\)|wget: |ERROR [45]\d\d: |HTTP Error [45]\d\d|unable to access '|urlopen error",
            r"|(could not|couldn't|unable to) (resolve|connect)|name resolution|network is unreachable|spurious network error",
            r"|connection (refused|reset|timed out)|(failed|unable) to (download|fetch|connect|clone)|download(ing)? failed",
            r"|checksum failure|failed verification|no space left on device",
        );
        regex::bytes::Regex::new(forms).expect("the pattern is valid")
    });
    for line in io::BufReader::new(fs::File::open(log)?).split(b'\n') {
        if FAULT.is_match(&line?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A parallel `make` goes on for long after its first error, and then ends with only its echoes.
static REAL_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let forms = concat!(
        r"(^|[: ])(fatal |Fatal )?(error|ERROR|Error)(\[\w+\])?: |CMake Error|undefined reference|Assertion .* failed",
        r"|^fatal: error |^error during |Segmentation fault|command not found|curl: \(\d+\)|\*\*\* .*(Error \d+|Stop\.)$",
    );
    Regex::new(forms).expect("the pattern is valid")
});

/// The first real error with the lines after it, or else the log's end.
fn excerpt(log: &Path, seek_error: bool) -> io::Result<String> {
    const LINES: usize = 8;
    let mut kept = std::collections::VecDeque::new();
    let mut found = false;
    for line in io::BufReader::new(fs::File::open(log)?).split(b'\n') {
        let line = printable(without_escapes(&String::from_utf8_lossy(&line?)).trim_end());
        if seek_error && !found && REAL_ERROR.is_match(&line) {
            found = true;
            // What `make` or a compiler's driver complains of has usually spoken just before.
            let is_echo = ["***", "ld returned", "linker command failed"].iter().any(|echo| line.contains(echo));
            kept.drain(..kept.len().saturating_sub(if is_echo { 3 } else { 0 }));
        }
        if kept.len() == LINES {
            if found {
                break;
            }
            kept.pop_front();
        }
        kept.push_back(format!("    {line:.300}"));
    }
    Ok(Vec::from(kept).join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_download_is_the_machines_fault_and_an_error_in_the_source_is_not() {
        let log = tempfile::NamedTempFile::new().unwrap();
        for (line, expected) in [
            ("curl: (6) Could not resolve host: cache.example.org", true),
            ("fatal: unable to access 'https://example.org/llvm.git/': Failed to connect", true),
            ("  ERROR: sha512 checksum failure on libuv.tar.gz, should be:", true),
            ("src/gf.c:10:1: error: expected ';'", false),
        ] {
            fs::write(&log, format!("CC a.o\n{line}\nmake: *** [all] Error 1\n")).unwrap();
            assert_eq!(shows_fault_of_machine(log.path()).unwrap(), expected, "{line}");
        }
    }

    #[test]
    fn a_failed_link_shows_what_the_linker_said() {
        let log = tempfile::NamedTempFile::new().unwrap();
        for echo in ["collect2: error: ld returned 1 exit status", "clang: error: linker command failed"] {
            fs::write(&log, "CC a.o\n".repeat(20) + "/usr/bin/ld: cannot find -lz\n" + echo).unwrap();
            let shown = excerpt(log.path(), true).unwrap();
            assert_eq!(shown, format!("    CC a.o\n    CC a.o\n    /usr/bin/ld: cannot find -lz\n    {echo}"));
        }
    }

    #[test]
    fn a_compiler_that_dies_while_it_builds_itself_is_shown_from_the_top_of_its_backtrace() {
        let log = tempfile::NamedTempFile::new().unwrap();
        for cause in [
            "fatal: error thrown and no exception handler available.",
            "error during bootstrap:",
            "[71] signal (11.1): Segmentation fault",
        ] {
            let frames = "jl_apply at src/julia.h:1982\n".repeat(20);
            fs::write(&log, format!("fatal: not a git repository\n{cause}\n{frames}make: *** [sys.ji] Error 1"))
                .unwrap();
            assert_eq!(excerpt(log.path(), true).unwrap().lines().next().map(str::trim), Some(cause));
        }
    }
}
