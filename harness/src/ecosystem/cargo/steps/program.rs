//! A reduced program's place in a container.

use std::path::Path;

use super::paths::at;
use super::setting::Setting;
use crate::model::{Limits, Program};
use crate::sandbox::{Container, Input};

/// The file of a program that needs no crate.
pub const MAIN: &str = "reduced.rs";
/// The variable that holds further flags for each call of rustc in a step. `rustc.sh` reads it.
const FLAGS: &str = "PKGEVAL_RUSTC_FLAGS";

/// Runs rustc, and tells of a signal as cargo does.
const ALONE: &str = r#"exec 2>&1
"$@" $PKGEVAL_RUSTC_FLAGS
status=$?
[ $status -le 128 ] || echo "  process didn't exit successfully: \`rustc\` (signal: $((status - 128)), SIG$(kill -l $status))"
exit $status"#;

/// The files that a step compiles in the place of a crate's own.
pub struct Overlay {
    pub program: Program,
    /// The crate's folder in the container.
    pub folder: String,
    /// Set if the program needs no crate, and so no cargo: the toolchain's tool for it, and that tool's options.
    pub alone: Option<(&'static str, Vec<String>)>,
}

pub fn add_flags(container: &mut Container, flags: impl IntoIterator<Item = String>) {
    let own = container.env.get(FLAGS).cloned();
    container.set_env(FLAGS, Vec::from_iter(own.into_iter().chain(flags)).join(" "));
}

impl Overlay {
    /// `for_crate` makes the container that the crate itself has.
    pub fn container(&self, setting: &Setting, limits: Limits, for_crate: impl FnOnce() -> Container) -> Container {
        let (mut container, folder) = match &self.alone {
            Some((tool, options)) => (alone(setting, limits, tool, options), at("")),
            None => (for_crate(), format!("{}/", self.folder)),
        };
        for input in &mut container.inputs {
            if let Input::ReadOnly { host, target } = input
                && Path::new(&folder).starts_with(&target)
            {
                *input = Input::Copy { host: host.clone(), target: target.clone() };
            }
        }
        self.program.files.iter().for_each(|(path, text)| container.add_text(format!("{folder}{path}"), &**text));
        container.outputs.clear();
        // Stubs leave thousands of things unused. But the failure may be a warning that the variant denies.
        if !setting.flags.iter().chain(&setting.rustdoc_flags).any(|flag| flag.ends_with("warnings")) {
            add_flags(&mut container, ["-Awarnings".to_owned()]);
        }
        container
    }
}

fn alone(setting: &Setting, limits: Limits, tool: &str, options: &[String]) -> Container {
    let program = Path::new(&setting.installation.program).with_file_name(tool).display().to_string();
    let shell = ["sh", "-c", ALONE, "sh", &program, MAIN].map(String::from);
    let flags = if tool == "rustdoc" { &setting.rustdoc_flags } else { &setting.flags };
    let mut container = Container::new(&setting.installation.image, limits, [&shell[..], options, flags].concat());
    setting.installation.mount(&mut container);
    container.set_env("RUSTC_ICE", "0");
    container.env.extend(setting.env.clone());
    container
}
