//! `pkgeval shell`: the container of a finished step, opened again.

use super::args::Shell;
use super::finished;
use super::output::say;
use super::setup::{RemoteUse, connect, use_remote, with_host};
use crate::config::{Config, Written};
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Host};
use crate::model::{Key, Observation, Outcome, Run};
use crate::plan::Record;
use crate::sandbox::{Container, Docker, Purpose};
use crate::store::EntryKind;
use crate::{ecosystem, evaluate, pull, report, run_folder};

pub fn shell(arguments: &Shell) -> Result<u8, Fault> {
    let run = run_folder::load(&arguments.run)?;
    let variant = finished::variant(&run, &arguments.run, arguments.variant.as_deref())?;
    // A package's name has no dot, so what follows one is a suffix, as in the name of its repository.
    let typed = arguments.package.as_str();
    let is_exact = run.observations().any(|(subject, _)| subject.name == typed);
    let name = match typed.rsplit_once('.') {
        Some((stem, _)) if !is_exact => stem,
        _ => typed,
    };
    let seen = find(&run, name, variant, arguments.probe)?;
    let ran_nowhere =
        || Mistake::new(format!("{name} ran in no container on {variant}; its status is `{}`", seen.outcome.status()));
    let key = seen.step.ok_or_else(ran_nowhere)?;
    let ecosystem = ecosystem::named(&Written::nowhere(run.ecosystem.clone()))?;

    let path = arguments.config.as_deref().unwrap_or(run.config.as_ref());
    // A step without secrets or private files opens whatever has become of its configuration.
    let config = match Config::load_template(Some(path), &pull::SIDES) {
        Err(fault) if arguments.config.is_some() => return Err(fault),
        loaded => loaded.ok(),
    };

    with_host(None, |host| {
        config.iter().try_for_each(|config| use_remote(host, config, RemoteUse::Look))?;
        let gone = |what: &str| {
            let mistake = Mistake::new(format!("{what} is no longer here, or this is another machine or store"));
            let option = if arguments.probe { "probe" } else { "package" };
            let again = report::again(&run, &[&report::option(option, name)[..], &["--fresh".to_owned()]].concat());
            let unread = if config.is_none() { "name its configuration with --config, or " } else { "" };
            Fault::from(mistake.help(format!("{unread}evaluate it again with `{again}`")))
        };
        let container = match (stored(host, key)?, &config) {
            (Some(mut container), config) => {
                for name in evaluate::restore_secrets(&mut container, config.as_ref(), variant) {
                    say(&format!("warning: {name} is not set: secrets are not stored, and no --config gives it"));
                }
                Some(container)
            }
            (None, Some(config)) if run.command.is_empty() => {
                evaluate::compose_again(&connect(host, config)?, config, &run, key)?
            }
            (None, _) => None,
        };
        host.tell(Event::Done);
        let mut container = container.ok_or_else(|| gone("that step, or a file that it had,"))?;
        let docker = Docker::connect(host)?;
        docker.find_image(host, Purpose::Run, Some(&container.image.0))?.ok_or_else(|| gone("its image"))?;

        if let Outcome::Blocked { by, .. } = &seen.outcome {
            say(&format!("{by} blocks packages on {variant}; this is where it failed."));
        }
        if arguments.command.is_empty() {
            say(
                "The compiler here has the step's arguments and environment, and `pkgeval-step` repeats the step. Nothing is kept.",
            );
        }
        ecosystem.open_for_shell(&mut container, &arguments.command);
        if arguments.command.is_empty()
            && let Ok(name) = std::env::var("TERM")
        {
            container.env.insert("TERM".to_owned(), name);
        }
        Ok(docker.interact(host, &container)? as u8)
    })
}

/// The step's container, if the store has it with all its files.
fn stored(host: &Host, key: Key) -> std::io::Result<Option<Container>> {
    let entry = host.store.find::<Record>(EntryKind::Steps, key)?;
    let Some(container) = entry.and_then(|entry| entry.container::<Container>().ok()) else { return Ok(None) };
    for path in container.host_paths() {
        if !host.store.hold(path)? {
            return Ok(None);
        }
    }
    Ok(Some(container))
}

/// A dependency that was not selected has no row, but the packages that it blocks point at its step.
fn find<'a>(run: &'a Run, name: &str, variant: &str, only_probes: bool) -> Result<&'a Observation, Mistake> {
    let rows =
        || run.observations().filter(|(subject, seen)| seen.variant == variant && (subject.probe || !only_probes));
    let own = rows().find(|(subject, _)| subject.name == name);
    let found =
        own.or_else(|| rows().find(|(_, seen)| matches!(&seen.outcome, Outcome::Blocked { by, .. } if by == name)));
    found.map(|(_, seen)| seen).ok_or_else(|| {
        Mistake::new(format!("the run has no `{name}`")).suggest(name, rows().map(|(subject, _)| subject.name))
    })
}
