//! Rust's builds of merges, tries and nightlies, with a stand-in for the compiler.

use std::os::unix::fs::PermissionsExt;

use super::builds;
use crate::support::{Bucket, Call, Crate, Project, commit_all, has, tool, write};

/// A repository in Rust's place, and one bucket for its CI and for rustup.
struct Ci {
    project: Project,
    bucket: Bucket,
}

impl Ci {
    fn new() -> Self {
        let project = Project::new().with_own_store();
        Crate::new("own", "1.0.0", "").library("").write(&project.path("own"));
        write(project.path("rust/src/ci/channel"), "nightly\n");
        commit_all(&project.path("rust"));
        Self { bucket: Bucket::start(project.path("served")), project }
    }

    /// Commits at noon on that day of January 2025.
    fn commit(&self, day: u32) -> String {
        let script = "GIT_COMMITTER_DATE=$0 git commit --quiet --all --allow-empty -m Merge && git rev-parse HEAD";
        tool(&self.project.path("rust"), "sh", &["-c", script, &format!("2025-01-{day:02}T12:00:00Z")])
    }

    /// Serves the three components in `folder`. Those of an `-alt` build have the texts of both kinds of assertion.
    fn publish(&self, folder: &str, channel: &str, commit: &str) {
        let rustc = format!("echo release: 1.86.0-nightly; echo commit-hash: {commit}");
        let texts = "cast<Ty>() argument of incompatible type RUST_FORBID_DEP_GRAPH_EDGE";
        let work = self.project.path("work");
        for (name, file, script) in
            [("rustc", "bin/rustc", &*rustc), ("cargo", "bin/cargo", ""), ("rust-std", "lib/std", "")]
        {
            let top = format!("{name}-{channel}-{}-unknown-linux-gnu", std::env::consts::ARCH);
            write(work.join(&top).join("components"), format!("{name}\n"));
            let part = work.join(&top).join(name);
            write(part.join(file), format!("#!/bin/sh\n{script}\n"));
            std::fs::set_permissions(part.join(file), PermissionsExt::from_mode(0o755)).unwrap();
            if name == "rustc" && folder.contains("-alt") {
                write(part.join("lib/texts.c"), format!("const char texts[] = \"{texts}\";"));
                tool(&part.join("lib"), "cc", &["-shared", "texts.c", "-o", "librustc_driver.so"]);
            }
            let mut packer = tar::Builder::new(liblzma::write::XzEncoder::new(Vec::new(), 0));
            packer.append_dir_all(&top, work.join(&top)).unwrap();
            let packed = packer.into_inner().unwrap().finish().unwrap();
            write(self.project.path(&format!("served/{folder}/{top}.tar.xz")), packed);
        }
        std::fs::remove_dir_all(work).unwrap();
    }

    fn name_nightly(&self, folder: &str, commit: &str) {
        write(self.project.path(&format!("served/{folder}/channel-rust-nightly-git-commit-hash.txt")), commit);
    }

    fn variant(&self, name: &str, lines: &str) -> String {
        format!("[[variant]]\nname = \"{name}\"\nmirror = \"{}\"\n{lines}\n", self.bucket.url)
    }

    fn configure(&self, variants: &str) -> &Project {
        self.project.configure(format!("ecosystem = \"cargo\"\npackages.paths = [\"own\"]\n{variants}"))
    }

    fn build(&self, lines: &str) -> Call {
        self.configure(&self.variant("rust", lines)).call(&["build"])
    }
}

#[test]
fn a_merge_and_a_nightly_with_assertions_get_the_alt_build() {
    let ci = Ci::new();
    let commit = ci.commit(1);
    for builds in ["rustc-builds", "rustc-builds-alt"] {
        ci.publish(&format!("{builds}/{commit}"), "nightly", &commit);
    }
    ci.name_nightly("dist", &commit);
    assert!(!ci.build("git = \"rust\"").exits(0).stdout.contains("llvm"));
    for source in ["git = \"rust\"", "release = \"nightly\""] {
        let call = ci.build(&format!("{source}\nassertions = [\"llvm\"]")).exits(0);
        has(&call.stdout, &["1.86.0-nightly", "llvm, runtime", &commit[..10]]);
        assert_eq!(builds(&call), 0);
    }
    assert_eq!([ci.bucket.downloads("/rustc-builds/"), ci.bucket.downloads("/rustc-builds-alt/")], [3, 3]);

    write(ci.project.path("rust/src/ci/channel"), "beta\n");
    let beta = ci.commit(2);
    ci.publish(&format!("rustc-builds/{beta}"), "beta", &beta);
    assert_eq!(builds(&ci.build("git = \"rust\"").exits(0)), 0);
}

#[test]
fn an_expired_merge_is_still_there_if_it_became_a_nightly() {
    let ci = Ci::new();
    let commit = ci.commit(30);
    ci.name_nightly("dist/2025-01-31", &commit);
    ci.publish("dist/2025-01-31", "nightly", &commit);
    assert_eq!(builds(&ci.build("git = \"rust\"").exits(0)), 0);
    assert_eq!(ci.bucket.downloads(".tar.xz"), 3);
    ci.build("release = \"nightly-2025-01-31\"\nassertions = [\"llvm\"]").exits(2).says(&["168 days"]);
}
