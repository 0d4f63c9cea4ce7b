"""Runs four shards on a Slurm of two nodes on this machine, kills one, and compares with a single run."""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import conda_julia

FIXTURES = Path(__file__).resolve().parent.parent / "harness/tests/fixtures"
PACKAGES = ["Abort", "Alarming", "Branch", "Leafy", "Load", "NoTests", "Passes", "Root", "Segfault", "Syntax"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def wait_for(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 1800
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.5)


@contextmanager
def cluster(folder: Path) -> Iterator[None]:
    """With its own key, ports and state, so that it leaves any other Slurm alone. Each node has its own store."""
    with ExitStack() as stack:
        # munged wants a socket that everybody can reach.
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        state.chmod(0o755)

        def daemon(*command: str) -> None:
            log = stack.enter_context((folder / "daemons.log").open("a"))
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).terminate)

        (state / "prolog").write_text(f'#!/bin/sh\necho "export PKGEVAL_STORE={folder}/store-$SLURMD_NODENAME"\n')
        (state / "prolog").chmod(0o755)
        host = socket.gethostname().split(".")[0]
        settings = [
            f"ClusterName=pkgeval SlurmctldHost={host}(127.0.0.1) SlurmctldPort={free_port()}",
            f"AuthInfo=socket={state}/munge,cred_expire=10 SlurmUser=root KillWait=0 TaskProlog={state}/prolog",
            f"StateSaveLocation={state}/saved SlurmctldPidFile={state}/pid",
            f"SlurmdSpoolDir={state}/%n SlurmdPidFile={state}/%n.pid",
            "ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none SlurmdParameters=config_overrides",
        ]
        nodes = [f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} CPUs=1" for node in "ab"]
        lines = [*" ".join(settings).split(), *nodes, "PartitionName=all Nodes=ALL Default=YES"]
        (state / "slurm.conf").write_text("\n".join(lines) + "\n")
        os.environ["SLURM_CONF"] = str(state / "slurm.conf")

        output("mungekey", f"--keyfile={state}/key")
        files = [f"--{name}-file={state}/munge.{name}" for name in ["pid", "seed"]]
        daemon("munged", "--foreground", f"--key-file={state}/key", f"--socket={state}/munge", *files)
        wait_for("munged", (state / "munge").exists)
        daemon("slurmctld", "-D")
        for node in "ab":
            daemon("slurmd", "-D", "-N", node)
        wait_for("both nodes", lambda: output("sinfo", "--noheader", "--format=%D %t") == "2 idle")
        stack.callback(output, "scancel", "--partition=all")
        yield


def configure(folder: Path, julia: Path) -> Path:
    """A real Julia twice, and the fixture compiler, which a job of its own has to build."""
    shutil.copytree(FIXTURES / "compiler", folder / "compiler")
    git = ["git", "-C", str(folder / "compiler"), "-c", "user.name=pkgeval", "-c", "user.email=tests@pkgeval.invalid"]
    for command in [["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=Start"]]:
        output(*git, *command)
    path, packages = json.dumps(str(julia)), json.dumps([str(FIXTURES / "packages" / name) for name in PACKAGES])
    (folder / "pkgeval.toml").write_text(
        f'[[variant]]\nname = "good"\npath = {path}\n[[variant]]\nname = "broken"\npath = {path}\nenv.BROKEN = "1"\n'
        f'[[variant]]\nname = "built"\ngit = "compiler"\nrev = "HEAD"\n'
        f"[packages]\npaths = {packages}\n[run]\nconfirm = 2\ndebugger = false\n"
        '[store]\nremote = "remote"\n'
    )
    return folder / "pkgeval.toml"


def essence(run: Path) -> list[list[object]]:
    results = json.loads((run / "results.json").read_text())
    fields = ["name", "version", "commit", "package", "variant", "status", "reason", "blame", "signature"]
    rows = results["variants"] + results["results"] + results["changes"]
    return [[results["complete"]], *([row.get(name) for name in [*fields, "subject", "verdict"]] for row in rows)]


def kill_and_requeue(task: str, log: Path) -> None:
    wait_for("a finished step", lambda: log.exists() and "[2/" in log.read_text())
    node, job = output("squeue", "--noheader", "--format=%N %A", f"--jobs={task}").split()
    for line in output("scontrol", "listpids", job, node).splitlines()[1:]:
        if Path(f"/proc/{line.split()[0]}/comm").read_text() == "pkgeval\n":
            # Stopped, it cannot tidy up before Slurm's SIGKILL.
            os.kill(int(line.split()[0]), signal.SIGSTOP)
    output("scontrol", "requeue", task)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `slurm` is emptied first")
    parser.add_argument("--julia", type=Path, help="an installation; the default is conda-forge's 1.10.4")
    options = parser.parse_args()
    program, folder = options.pkgeval.resolve(), options.folder.resolve() / "slurm"
    shutil.rmtree(folder, ignore_errors=True)
    config = configure(folder, (options.julia or conda_julia(program, "1.10.4", folder.parent)).resolve())
    os.environ["PKGEVAL_STORE"] = str(folder / "store")

    with cluster(folder):
        submitted = output(program, "slurm", "--config", config, "--shards=4", "--out", folder / "sharded")
        jobs = dict(line.split() for line in submitted.splitlines())
        log = folder / "sharded/slurm/shard-2.log"
        kill_and_requeue(f"{jobs['shards']}_2", log)
        wait_for("the merge", lambda: not output("squeue", "--noheader"))
        print(output("squeue", "--states=all", "--Format=JobArrayID,Name,NodeList,RestartCnt,State"))
    if "REQUEUE" not in log.read_text():
        raise SystemExit(f"the task ended before it could be killed; see {log}")

    os.environ["PKGEVAL_REMOTE_MODE"] = "off"
    subprocess.run([program, "run", "--config", config, "--out", folder / "single"], check=False, capture_output=True)
    merged, single = essence(folder / "sharded/report"), essence(folder / "single")
    if merged != single or single[0] != [True]:
        raise SystemExit(f"the merged run and the single run in {folder} differ, or are incomplete")
    print(f"The merged run equals the single run, in all {len(single) - 1} variants, rows and changes.")


if __name__ == "__main__":
    main()
