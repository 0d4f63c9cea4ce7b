//! Asks an installed compiler what it is, and holds it to the assertions that were asked for.

use std::time::Duration;

use super::{Inspection, Installation, NoToolchain, Provider, Toolchain};
use crate::config::Variant;
use crate::fault::Fault;
use crate::host::CappedLog;
use crate::model::{AssertionFinding, Key, Limits, Presence, printable};
use crate::sandbox::{Container, Exit, Facts, Input, run_masked};
use crate::store::EntryKind;

fn container(inspection: &Inspection, variant: &Variant, installation: &Installation) -> Container {
    let command = ["sh", "-c", inspection.script, "sh", &installation.program];
    let command = command.into_iter().chain(variant.args.iter().map(String::as_str));
    let limits = Limits { time: Duration::from_mins(10), ..Limits::default() };
    let mut container = Container::new(&installation.image, limits, command);
    installation.mount(&mut container);
    inspection.files.iter().for_each(|&(path, text)| container.add_text(path, text));
    inspection.env.iter().for_each(|&(name, value)| container.set_env(name, value));
    container.env.extend(variant.env.clone());
    container
}

impl Provider<'_> {
    pub(super) fn inspect(&self, variant: &Variant, installation: Installation) -> Result<Toolchain, NoToolchain> {
        let container = container(&self.compiler.info().inspection, variant, &installation);
        let scripts: Vec<_> = container.inputs.iter().filter(|input| matches!(input, Input::Text { .. })).collect();
        let key = Key::of("inspection").with(env!("CARGO_PKG_VERSION")).with(&installation.id).with(&container.image);
        let key = key.with(&container.command).with(&container.env).with(&scripts).finish();
        let (facts, assertions): (Facts, Vec<AssertionFinding>) = self
            .once(EntryKind::Notes, key, true, |_| {
                self.host.announce(&format!("Inspecting the compiler of {}", variant.name));
                let (exit, said) = self.ask(&container)?;
                if exit.ending.exit_code != 0 || !exit.facts.contains_key("version") {
                    let message = format!(
                        "the compiler of variant `{}` does not start (exit code {})",
                        variant.name, exit.ending.exit_code
                    );
                    return Err(variant
                        .source
                        .mistake(message)
                        .help(format!("check its `args`, `env` and `image`. It said:\n{said}"))
                        .into());
                }
                let assertions = self.compiler.find_assertions(&installation, &exit.facts);
                Ok((exit.facts, assertions))
            })?
            .record;
        Ok(Toolchain {
            installation,
            version: facts.get("version").cloned().unwrap_or_default(),
            commit: facts.get("commit").filter(|commit| !commit.is_empty()).cloned(),
            assertions,
            facts,
            build_log: None,
            published: None,
        })
    }

    /// Runs a short command of the harness's own, and gives what it printed.
    pub(super) fn ask(&self, container: &Container) -> Result<(Exit, String), Fault> {
        let mut log = CappedLog::new(2000);
        let outputs = self.host.store.scratch_path();
        let exit = run_masked(self.docker, self.host, container, outputs.path(), &mut |bytes| log.push(bytes), &|| {})?;
        let said: Vec<_> = String::from_utf8_lossy(&log.finish()).lines().map(printable).collect();
        Ok((exit, said.join("\n")))
    }

    pub(super) fn verify_assertions(&self, variant: &Variant, toolchain: &Toolchain) -> Result<(), Fault> {
        let lacking = self.compiler.info().wanted_assertions(variant).into_iter().filter_map(|kind| {
            let finding = toolchain.assertions.iter().find(|finding| finding.kind == kind);
            let evidence = finding.map_or("there is no test for them", |finding| &finding.evidence);
            match finding.map(|finding| finding.found) {
                Some(Presence::On) => None,
                Some(Presence::Off) => Some(format!("{kind} assertions are off: {evidence}")),
                Some(Presence::Unknown) | None => {
                    Some(format!("{kind} assertions cannot be shown to be on: {evidence}"))
                }
            }
        });
        let lacking: Vec<_> = lacking.collect();
        if lacking.is_empty() {
            return Ok(());
        }
        let message = format!("variant `{}` asks for assertions, but its {}", variant.name, lacking.join("; and its "));
        let mistake =
            variant.assertions.mistake(message).at(variant.assertions.place.clone().or(variant.source.place.clone()));
        let remedy = match &toolchain.published {
            Some(url) => format!("This is CI's build from {url}; `prebuilt = false` builds the compiler here"),
            None => "Build the compiler from `git`, with commands that honour the build flags".to_owned(),
        };
        Err(mistake.help(format!("a run without them would prove nothing. {remedy}")).into())
    }
}
