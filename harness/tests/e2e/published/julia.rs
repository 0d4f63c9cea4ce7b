//! Julia's builds of branches, tags and pull requests, made from `fixtures/compiler`.

use std::env::consts::ARCH;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::builds;
use crate::support::{Bucket, Call, Package, Project, commit_all, has, tool, write};

const BOTH: &str = "assertions = [\"llvm\", \"runtime\"]";
const PACKAGES: &str = "[packages]\npaths = [\"Victim\"]\n[run]\nconfirm = 2\ndebugger = false\n";

/// A repository of the fixture compiler, and the bucket of its CI.
struct Ci {
    project: Project,
    bucket: Bucket,
    first: String,
}

impl Ci {
    fn new() -> Self {
        let (project, first) = Project::with_checkout();
        Package::new("Victim", "1.0.0").write(&project.path("Victim"));
        Self { bucket: Bucket::start(project.path("served")), project, first }
    }

    fn git(&self, arguments: &[&str]) -> String {
        tool(&self.project.path("julia"), "git", arguments)
    }

    fn commit(&self) -> String {
        write(self.project.path("julia/note"), self.git(&["rev-parse", "HEAD"]));
        commit_all(&self.project.path("julia"))
    }

    /// From here on, the package `Victim` trips an assertion.
    fn plant(&self) {
        self.project.edit("julia/julia.c", "/TripsLlvm/", "/Victim/");
    }

    /// Builds the working tree, unless its sources are the last build's, and serves it at `path`.
    fn publish(&self, path: &str, has_assertions: bool) {
        let script = r#"mkdir -p "build$1" "${0%/*}" && cp -pu julia/* "build$1" && cd "build$1" &&
            make -o doc/_build/html/en/index.html install prefix=made LLVM_ASSERTIONS=$1 FORCE_ASSERTIONS=$1 &&
            echo "$0" >made/name && tar -czf "../$0" made"#;
        let flag = if has_assertions { "1" } else { "0" };
        tool(&self.project.path(""), "sh", &["-c", script, &format!("served/bin/{path}"), flag]);
    }

    fn variant(&self, name: &str, lines: &str) -> String {
        let repository = self.project.path("julia");
        let source = format!("git = \"file://{}\"\nmirror = \"{}\"", repository.display(), self.bucket.url);
        format!("[[variant]]\nname = \"{name}\"\n{source}\n{lines}\n")
    }

    fn build(&self, lines: &str) -> Call {
        self.project.configure(self.variant("julia", lines)).call(&["build"])
    }
}

/// `id` is a version, or the start of a commit.
fn on_branch(os: &str, id: &str) -> String {
    format!("{os}/{ARCH}/1.10/julia-{id:.10}-{os}-{ARCH}.tar.gz")
}

#[test]
fn a_pull_request_is_compared_with_its_base_and_nothing_is_built() {
    let ci = Ci::new();
    ci.publish(&on_branch("linuxassert", &ci.first), true);
    ci.git(&["checkout", "--quiet", "--detach"]);
    ci.plant();
    let head = ci.commit();
    ci.git(&["update-ref", "refs/pull/7/head", &head]);
    let staged = format!("{head}/julia-{head:.10}-linuxassert-{ARCH}.tar.gz");
    ci.publish(&staged, true);

    let sides = [("base", "main"), ("head", "pull/7/head")];
    let variants = sides.map(|(name, rev)| ci.variant(name, &format!("rev = \"{rev}\"\n{BOTH}")));
    ci.project.configure(variants.concat() + PACKAGES);
    assert_eq!(builds(&ci.project.call(&["run", "--out", "out"]).exits(1)), 0);
    let results = ci.project.results();
    let variant = &results.list("variants")[1];
    assert_eq!([&variant["commit"], &variant["assertions"]], [&json!(head), &json!(["llvm", "runtime"])]);
    assert_eq!(results.state("Victim", "head"), "crash llvm-assertion");
    has(&ci.project.read("out/report.md"), &[&format!("as built by CI: {}/bin/{staged}", ci.bucket.url)]);

    std::fs::remove_dir_all(ci.project.path("served")).unwrap();
    let asked = ci.bucket.questions();
    assert_eq!(builds(&ci.project.call(&["build"]).exits(0)), 0, "a stored build outlasts the server's");
    assert_eq!([ci.bucket.questions(), ci.bucket.downloads("")], [asked, 2]);
}

#[test]
fn a_tag_and_a_nightly_get_the_build_with_the_assertions_that_they_ask_for() {
    let ci = Ci::new();
    ci.git(&["tag", "v1.10.0"]);
    for (os, has_assertions) in [("linux", false), ("linuxassert", true)] {
        ci.publish(&on_branch(os, "1.10.0"), has_assertions);
        ci.publish(&format!("{os}/{ARCH}/julia-latest-{os}-{ARCH}.tar.gz"), has_assertions);
    }
    let nightly = format!("[[variant]]\nname = \"julia\"\nrelease = \"nightly\"\nmirror = \"{}\"\n", ci.bucket.url);
    for source in [ci.variant("julia", "rev = \"v1.10.0\""), nightly] {
        for lines in ["", BOTH] {
            let call = ci.project.configure(source.clone() + lines).call(&["build"]).exits(0);
            assert_eq!((builds(&call), call.stdout.contains("llvm, runtime")), (0, lines == BOTH), "{}", call.stdout);
        }
    }
    assert_eq!([ci.bucket.downloads("/linux/"), ci.bucket.downloads("/linuxassert/")], [2, 2]);
}

#[test]
fn what_ci_has_not_built_in_just_that_way_is_built_here() {
    let ci = Ci::new();
    ci.publish(&on_branch("linux", &ci.first), false);
    ci.publish(&on_branch("linuxassert", &ci.first), true);
    for lines in ["prebuilt = false", "assertions = [\"llvm\"]", "buildflags = [\"SUFFIX=-mine\"]"] {
        assert_eq!(builds(&ci.build(lines).exits(0)), 1, "{lines}");
    }
    ci.plant();
    let local = |lines: &str| format!("[[variant]]\nname = \"local\"\ngit = \"julia\"\nmirror = \"{lines}\"\n");
    assert_eq!(builds(&ci.project.configure(local(&ci.bucket.url)).call(&["build"]).exits(0)), 1, "it has changes");
    assert_eq!(ci.bucket.questions(), 0);

    ci.commit();
    ci.project.configure(ci.variant("base", &format!("rev = \"{}\"", ci.first)) + &ci.variant("head", ""));
    let call = ci.project.call(&["build"]).exits(0);
    assert_eq!(builds(&call.says(&["CI has no build of", "`base` is CI's build and `head` is built here"])), 1);
    ci.project.configure(local("http://127.0.0.1:9")).call(&["build"]).exits(0).says(&["is built from source"]);
}

#[test]
fn a_published_build_is_refused_without_its_assertions_or_its_commit_and_a_rate_limit_builds_nothing() {
    let ci = Ci::new();
    ci.publish(&on_branch("linuxassert", &ci.first), false);
    ci.bucket.limit_rate(3);
    assert_eq!(builds(&ci.build(BOTH).exits(3).says(&["429"])), 0);
    ci.build(BOTH).exits(2).says(&["llvm assertions are off", "CI's build"]);

    let (program, other) = (ci.project.path("other/bin/julia"), "f".repeat(40));
    write(&program, format!("#!/bin/sh\nprintf 'version=1.10.0\\ncommit={other}\\n' >>\"$PKGEVAL_REPORT\"\n"));
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    let file = format!("served/bin/{}", on_branch("linux", &ci.first));
    write(ci.project.path(&file), "");
    tool(&ci.project.path(""), "tar", &["-czf", &file, "other"]);
    ci.build("").exits(2).says(&[&other, "prebuilt = false"]);
}

/// Of 16 commits, the tenth breaks `Victim`. Gives how many compilers a search downloads and builds.
fn bisect(is_published: impl Fn(usize) -> bool) -> [usize; 2] {
    let (ci, mut commits) = (Ci::new(), Vec::new());
    for number in 0..16 {
        if number == 9 {
            ci.plant();
        }
        commits.push(if number == 0 { ci.first.clone() } else { ci.commit() });
        if is_published(number) {
            ci.publish(&on_branch("linuxassert", &commits[number]), true);
        }
    }
    let ends =
        [("base", 0), ("head", 15)].map(|(name, at)| ci.variant(name, &format!("rev = \"{}\"\n{BOTH}", commits[at])));
    let call =
        ci.project.configure(ends.concat() + PACKAGES).call(&["bisect", "--package", "Victim", "--json"]).exits(0);
    assert_eq!([&call.json()["first_bad"], &call.json()["suspects"]], [&json!(commits[9]), &json!(1)]);
    [ci.bucket.downloads(""), builds(&call)]
}

#[test]
fn a_search_of_sixteen_published_builds_downloads_six() {
    assert_eq!(bisect(|_| true), [6, 0]);
}

#[test]
fn a_search_builds_only_inside_the_last_gap_between_published_builds() {
    assert_eq!(bisect(|number| [0, 2, 8, 10, 15].contains(&number))[1], 1);
}
