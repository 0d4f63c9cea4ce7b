//! Asks an installed compiler what it is, and holds it to the assertions that were asked for.

use super::{Halt, Installation, Provider, Toolchain};
use crate::config::Variant;
use crate::fault::Fault;
use crate::host::CappedLog;
use crate::model::{AssertionFinding, Key, Presence, printable};
use crate::sandbox::{Container, Exit, Facts, Input, run_masked};
use crate::store::EntryKind;

impl Provider<'_> {
    pub(super) fn inspect(&self, variant: &Variant, installation: Installation) -> Result<Toolchain, Halt> {
        let container = self.compiler.inspection(variant, &installation);
        let scripts: Vec<_> = container.inputs.iter().filter(|input| matches!(input, Input::Text { .. })).collect();
        let key = Key::of("inspection").with(env!("CARGO_PKG_VERSION")).with(&installation.id).with(&container.image);
        let key = key.with(&container.command).with(&container.env).with(&scripts).finish();
        let (facts, assertions): (Facts, Vec<AssertionFinding>) = self
            .once(EntryKind::Notes, key, |_| {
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
        self.verify(variant, &assertions)?;
        Ok(Toolchain {
            installation,
            version: facts.get("version").cloned().unwrap_or_default(),
            commit: facts.get("commit").filter(|commit| !commit.is_empty()).cloned(),
            assertions,
            facts,
            build_log: None,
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

    fn verify(&self, variant: &Variant, findings: &[AssertionFinding]) -> Result<(), Fault> {
        let lacking = self.compiler.wanted_assertions(variant).into_iter().filter_map(|kind| {
            let finding = findings.iter().find(|finding| finding.kind == kind);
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
        Err(mistake.help("a run without them would prove nothing. Build the compiler from `git`, with commands that honour the build flags").into())
    }
}
