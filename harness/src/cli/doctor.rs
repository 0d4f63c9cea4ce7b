//! `pkgeval doctor`: checks what a run needs of this machine, and changes nothing.

use bytesize::ByteSize;

use super::args::StoreConfig;
use super::output::{code, print};
use super::setup::{remote_in_effect, store_config, with_host};
use crate::config::RemoteMode;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Limits, counted};
use crate::sandbox::{Container, Docker, Purpose, Sandbox, why_no_counters};
use crate::secret;
use crate::store::{Address, check_remote};

/// Two toolchains and the image take about this much.
const LEAST_DISK: ByteSize = ByteSize::gib(5);

enum Check {
    Good(String),
    Note(String),
    Bad(String),
}

pub fn doctor(arguments: &StoreConfig) -> Result<u8, Fault> {
    let (remote, mode) = remote_in_effect(&store_config(arguments.config.as_deref())?, false)?;
    with_host(None, |host| {
        let mut checks = vec![store(host)?, git()];
        checks.extend(remote.map(|address| self::remote(&address, mode == RemoteMode::ReadWrite)));
        match Docker::connect(host) {
            Ok(docker) => checks.extend(engine(host, &docker)?),
            Err(error) => checks.push(Check::Bad(Fault::from(error).describe())),
        }
        checks.push(match why_no_counters() {
            None => Check::Good("rustc's instructions are counted".to_owned()),
            Some(why) => Check::Note(format!("rustc is measured by CPU time and not by instructions: {why}")),
        });
        for check in &checks {
            print(&match check {
                Check::Good(text) => format!("ok       {text}\n"),
                Check::Note(text) => format!("note     {text}\n"),
                Check::Bad(text) => format!("problem  {text}\n"),
            })?;
        }
        Ok(if checks.iter().any(|check| matches!(check, Check::Bad(_))) { code::HARNESS } else { code::NO_REGRESSION })
    })
}

fn store(host: &Host) -> Result<Check, Fault> {
    let free = ByteSize(host.store.free_space()?);
    let text = format!("the store is {}, with {free} free", host.store.root().display());
    Ok(if free < LEAST_DISK {
        Check::Note(text + "; `pkgeval gc` makes room, and PKGEVAL_STORE moves it")
    } else {
        Check::Good(text)
    })
}

fn remote(address: &Address, is_writable: bool) -> Check {
    match check_remote(address, is_writable) {
        Ok(()) => Check::Good(format!(
            "the remote {address} can be {}",
            if is_writable { "read and written to" } else { "read" }
        )),
        Err(error) => Check::Bad(secret::mask(&error.to_string())),
    }
}

fn git() -> Check {
    match std::process::Command::new("git").arg("--version").output() {
        Ok(output) => Check::Good(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Err(_) => Check::Note(
            "there is no `git`, which only `git` variants and registries or packages from a repository need".to_owned(),
        ),
    }
}

fn engine(host: &Host, docker: &Docker) -> Result<Vec<Check>, Fault> {
    let machine = docker.capacity();
    let mut checks = vec![Check::Good(format!(
        "{}, with {} and {} of memory",
        docker.describe(host)?,
        counted(machine.cores, "core"),
        ByteSize(machine.memory)
    ))];
    checks.extend(docker.unenforced_limits().into_iter().map(|limit| {
        Check::Bad(format!("the engine cannot enforce the limit on {limit}; enable that cgroup controller"))
    }));
    let Some(image) = docker.find_image(host, Purpose::Run, None)? else {
        checks.push(Check::Note(format!("the first run will build the image {}", Purpose::Run.tag())));
        return Ok(checks);
    };
    let container = Container::new(&image, Limits::default(), ["sh", "-c", "echo seen=true >\"$PKGEVAL_REPORT\""]);
    checks.push(match docker.run(host, &container, host.store.scratch_path().path(), &mut |_| {}, &|| {}) {
        Ok(exit) if exit.facts.contains_key("seen") => {
            Check::Good(format!("a container of {} runs, and shares files with the store", Purpose::Run.tag()))
        }
        Ok(_) => Check::Bad(
            "a container cannot write to the store; is the engine on this machine, and allowed to mount that folder?"
                .to_owned(),
        ),
        Err(error) => Check::Bad(Fault::from(error).describe()),
    });
    Ok(checks)
}
