//! What the tests share: a folder to work in, the program, and readers for what it leaves.

mod bucket;
mod crates;
pub mod github;
mod package;
pub mod proxy;
mod s3;
mod server;
mod tokens;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

pub use bucket::Bucket;
pub use crates::{Crate, RUST};
pub use package::Package;
pub use s3::{S3, SECRET as S3_SECRET};
use serde_json::{Value, json};
pub use server::{Server, publish_named_registry, publish_registry};
pub use tokens::Tokens;

pub const JULIA: &str = "1.10.4";
pub const UNTIMED: &str = "[performance]\nprocesses = 0\n";

/// Julia for "this is no rerun". A container has no memory of earlier ones, but only a rerun is given every driver.
pub const IS_FIRST_RUN: &str = "!isfile(\"/pkgeval/driver/crash.gdb\")";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/tests/fixtures").join(name)
}

/// The `paths` line for these fixture packages.
pub fn fixture_paths(names: &[&str]) -> String {
    format!("paths = {:?}\n", Vec::from_iter(names.iter().map(|name| fixture("packages").join(name))))
}

pub fn conda(name: &str, version: &str) -> String {
    format!("[[variant]]\nname = \"{name}\"\nconda = \"{version}\"\n")
}

/// A Julia that interprets what it can. A small test then takes a fifth of the time, most of which goes into compiling
/// Julia's own code for printing a failure.
pub fn interpreted(name: &str) -> String {
    conda(name, JULIA) + "args = [\"--compile=min\", \"-O0\"]\n"
}

/// Two variants of one Julia, on the second of which the fixture packages fail.
pub fn good_and_broken() -> String {
    format!("{}{}env = {{ BROKEN = \"1\" }}\n", interpreted("good"), interpreted("broken"))
}

/// The same with Julia's defaults, for a test of what only compiled code shows.
pub fn compiled_good_and_broken() -> String {
    format!("{}{}env = {{ BROKEN = \"1\" }}\n", conda("good", JULIA), conda("broken", JULIA))
}

/// Text that no earlier run of the tests has left in the store.
pub fn nonce() -> String {
    format!("{:x}", fastrand::u64(..))
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Runs a tool in `folder`, and gives what it printed.
pub fn tool(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let identity = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
        [(format!("GIT_{role}_NAME"), "pkgeval"), (format!("GIT_{role}_EMAIL"), "tests@pkgeval.invalid")]
    });
    let output = Command::new(program)
        .current_dir(folder)
        .args(arguments)
        .envs(identity)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap();
    assert!(output.status.success(), "{program} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[track_caller]
pub fn wait_until(patience: Duration, mut has_happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !has_happened() {
        assert!(started.elapsed() < patience, "it has not happened in {patience:?}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The containers whose command names `marker`.
pub fn containers(project: &Project, marker: &str) -> usize {
    tool(&project.path(""), "docker", &["ps", "--all", "--no-trunc", "--format", "{{.Command}}"])
        .lines()
        .filter(|command| command.contains(marker))
        .count()
}

pub fn commit_all(folder: &Path) -> String {
    tool(folder, "git", &["init", "--quiet", "--initial-branch=main"]);
    tool(folder, "git", &["add", "--all"]);
    tool(folder, "git", &["commit", "--quiet", "--message=Change"]);
    tool(folder, "git", &["rev-parse", "HEAD"])
}

pub struct Project {
    folder: tempfile::TempDir,
    pub store: PathBuf,
    pub env: Vec<(&'static str, String)>,
    program: PathBuf,
    /// The user and the group that run the program, if not ours.
    user: Option<(u32, u32)>,
}

impl Project {
    /// Its path has a space and an accent, and its Pkg server is a closed port of this machine.
    pub fn new() -> Self {
        Self {
            folder: tempfile::Builder::new().prefix("pkgeval été ").tempdir().unwrap(),
            store: Path::new(env!("CARGO_TARGET_TMPDIR")).join("store"),
            env: vec![("JULIA_PKG_SERVER", "http://127.0.0.1:9".to_owned())],
            program: env!("CARGO_BIN_EXE_pkgeval").into(),
            user: None,
        }
    }

    pub fn with_own_store(self) -> Self {
        Self { store: self.path("store"), ..self }
    }

    /// With a store of its own. Root hands the program to a user who has only the group of the engine's socket.
    pub fn for_ordinary_user() -> Self {
        let mut project = Self::new().with_own_store();
        if rustix::process::geteuid().is_root() {
            let (user, group) = (54321, fs::metadata(proxy::engine_socket()).unwrap().gid());
            std::os::unix::fs::chown(project.path(""), Some(user), Some(group)).unwrap();
            // A copy by this process could still be open in another test's child, and then would not start.
            tool(&project.path(""), "cp", &[project.program.to_str().unwrap(), "pkgeval"]);
            project.env.push(("HOME", project.path("").display().to_string()));
            (project.program, project.user) = (project.path("pkgeval"), Some((user, group)));
        }
        project
    }

    /// With a store of its own, and the fixture compiler's source committed in `julia`. Gives that commit too.
    pub fn with_checkout() -> (Self, String) {
        let project = Self::new().with_own_store();
        tool(&project.path(""), "cp", &["-r", fixture("compiler").to_str().unwrap(), "julia"]);
        write(project.path("julia/.gitignore"), "Make.user\n");
        let commit = commit_all(&project.path("julia"));
        (project, commit)
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        has(&self.read(name), &[old]);
        write(self.path(name), self.read(name).replace(old, new));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub fn configure(&self, text: impl AsRef<[u8]>) -> &Self {
        write(self.path("pkgeval.toml"), text);
        self
    }

    /// Writes `packages`, and gives the table that selects them.
    pub fn add_packages(&self, packages: &[Package]) -> String {
        packages.iter().for_each(|package| package.write(&self.path(&package.name)));
        format!("[packages]\npaths = {:?}\n", Vec::from_iter(packages.iter().map(|package| &package.name)))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.prepare(Command::new(&self.program), arguments)
    }

    /// For `sh`, which finds the program as `pkgeval`.
    pub fn script(&self, text: &str) -> Command {
        let script = format!("pkgeval() {{ \"$0\" \"$@\"; }}\n{text}");
        self.prepare(Command::new("sh"), &["-ec", &script, self.program.to_str().unwrap()])
    }

    fn prepare(&self, mut command: Command, arguments: &[&str]) -> Command {
        if let Some((user, group)) = self.user {
            command.uid(user).gid(group);
        }
        command
            .current_dir(self.folder.path())
            .args(arguments)
            .env("PKGEVAL_STORE", &self.store)
            .env_remove("GITHUB_STEP_SUMMARY")
            .env_remove("GITHUB_EVENT_NAME")
            .env_remove("PKGEVAL_REMOTE")
            .env_remove("PKGEVAL_REMOTE_MODE")
            .envs(self.env.clone());
        command
    }

    pub fn call(&self, arguments: &[&str]) -> Call {
        self.command(arguments).output().unwrap().into()
    }

    /// Evaluates into the folder `out`, and expects the exit code `code`.
    #[track_caller]
    pub fn run(&self, arguments: &[&str], code: i32) -> Results {
        self.call(&[&["run", "--out", "out"], arguments].concat()).exits(code);
        self.results()
    }

    pub fn results(&self) -> Results {
        Results(serde_json::from_str(&self.read("out/results.json")).unwrap())
    }

    pub fn log(&self, row: &Value) -> String {
        self.read(&format!("out/{}", row["log"].as_str().unwrap()))
    }
}

pub struct Call {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Call {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Call {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stderr, self.stdout);
        self
    }

    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        has(&self.stderr, parts);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

pub struct Results(pub Value);

impl Results {
    pub fn list(&self, name: &str) -> &[Value] {
        self.0[name].as_array().unwrap()
    }

    /// What must not depend on how a run was divided, or on where its steps ran.
    pub fn essence(&self) -> Value {
        let fields = |list: &str, names: &[&str]| {
            Value::from_iter(
                self.list(list).iter().map(|row| Value::from_iter(names.iter().map(|name| row[name].clone()))),
            )
        };
        json!([
            fields("variants", &["name", "version", "commit", "assertions"]),
            fields("results", &["package", "variant", "status", "reason", "signature", "log"]),
            fields("changes", &["subject", "variant", "kind", "verdict"]),
        ])
    }

    /// A package's row, or a probe's.
    #[track_caller]
    pub fn row(&self, name: &str, variant: &str) -> &Value {
        let mut rows = self.list("results").iter().chain(self.list("probes"));
        rows.find(|row| (row["package"] == name || row["probe"] == name) && row["variant"] == variant)
            .expect("there is such a row")
    }

    /// `pass`, or `fail syntax`.
    #[track_caller]
    pub fn state(&self, name: &str, variant: &str) -> String {
        let row = self.row(name, variant);
        Vec::from_iter(["status", "reason"].iter().filter_map(|field| row[field].as_str())).join(" ")
    }

    #[track_caller]
    pub fn change(&self, subject: &str) -> &Value {
        self.list("changes").iter().find(|change| change["subject"] == subject).expect("there is such a change")
    }

    #[track_caller]
    pub fn assert_all_pass(&self, project: &Project) {
        assert!(!self.list("results").is_empty());
        if let Some(row) = self.list("results").iter().find(|row| row["status"] != "pass") {
            panic!("{row:#}\n{}", if row["log"].is_null() { String::new() } else { project.log(row) });
        }
    }
}
