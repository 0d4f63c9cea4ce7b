"""Compares pkgeval with plain cargo with a shared target folder for each worker, and says where pkgeval's time goes.

Both have the same toolchains, image, settings and cores, and find the crates in cargo's download cache. Both times
include resolving. Neither confirms its verdicts, which are compared as well.
"""

import argparse
import csv
import gzip
import json
import os
import shutil
import subprocess
import time
import tomllib
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import plain_cargo

T = TypeVar("T")


@dataclass(frozen=True)
class Cost:
    seconds: float
    # Of the processes that were started from here, which no container's is.
    own_cpu: float
    machine_cpu: float


@dataclass(frozen=True)
class Step:
    """All but `seconds` is CPU time. A step that fails has no measures, so its time is in no part."""

    title: str
    passed: bool
    seconds: float
    cpu: float
    rustc: float
    tests: float


@dataclass(frozen=True)
class Run:
    cost: Cost
    rows: list[dict[str, Any]]
    steps: list[Step]


def measure(work: Callable[[], T]) -> tuple[Cost, T]:
    def now() -> tuple[float, float, float]:
        user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
        busy = (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")
        return time.monotonic(), os.times().children_user + os.times().children_system, busy

    before = now()
    result = work()
    return Cost(*(end - start for start, end in zip(before, now(), strict=True))), result


def configuration(variants: list[dict[str, str]], crates: list[str], goal: str, more: str = "") -> str:
    tables = ["[[variant]]\n" + "".join(f'{key} = "{value}"\n' for key, value in one.items()) for one in variants]
    packages = f'[packages]\ngoal = "{goal}"\nselect = {json.dumps(crates)}\n{more}'
    return 'ecosystem = "cargo"\nrun.confirm = 1\n' + "".join(tables) + packages


class Pkgeval:
    def __init__(self, program: Path, folder: Path, jobs: int) -> None:
        self.program, self.folder, self.jobs, self.store = program, folder, jobs, folder / "store"

    def call(self, *arguments: str | Path) -> None:
        command = [self.program, *arguments, "--config", self.folder / "pkgeval.toml", f"--jobs={self.jobs}"]
        env = os.environ | {"PKGEVAL_STORE": str(self.store)}
        with (self.folder / "progress.log").open("a") as log:
            if subprocess.run(command, env=env, stdout=log, stderr=log, check=False).returncode not in (0, 1):
                raise SystemExit(f"pkgeval failed; see {self.folder / 'progress.log'}")

    def forget(self) -> None:
        """Leaves only the toolchains in the store."""
        (self.store / "history.sqlite").unlink(missing_ok=True)
        for kind in self.store.glob("entries/*"):
            if kind.name != "toolchains":
                shutil.rmtree(kind)

    def run(self, name: str, config: str) -> Run:
        (self.folder / "pkgeval.toml").write_text(config)
        self.call("build")
        stored = self.records()
        cost, _ = measure(lambda: self.call("run", "--out", self.folder / name))
        rows = json.loads((self.folder / name / "results.json").read_text())["results"]
        return Run(cost, rows, self.steps(self.records() - stored))

    def records(self) -> set[Path]:
        return set(self.store.glob("entries/steps/*/*/record.json"))

    def steps(self, records: set[Path]) -> list[Step]:
        steps = []
        for file in records:
            record = json.loads(file.read_text())["record"]
            usage, measures = record["usage"], record["finding"].get("measures", {})
            title = file.with_name("log").read_text(errors="replace").splitlines()[0].removeprefix("pkgeval: ")
            parts = (measures.get(name, 0.0) for name in ("compile_seconds", "test_seconds"))
            steps.append(Step(title, bool(measures), usage["seconds"], usage["cpu_seconds"], *parts))
        return sorted(steps, key=lambda step: -step.cpu)

    def toolchain(self, row: dict[str, Any]) -> plain_cargo.Toolchain:
        """That of the row's own step."""
        stored = next((self.store / "entries/steps" / row["step"]).glob("*/container.json.gz"))
        container = json.loads(gzip.decompress(stored.read_bytes()))
        folder = self.store / container["inputs"][0]["read-only"]["host"]
        return plain_cargo.Toolchain(row["variant"], folder, container["image"])


def profile(cost: Cost, steps: list[Step], file: Path) -> None:
    with file.open("w", newline="") as table:
        csv.writer(table).writerows([[field.name for field in fields(Step)], *map(astuple, steps)])
    parts = {
        "rustc and its linker": sum(step.rustc for step in steps),
        "running tests": sum(step.tests for step in steps),
        "cargo, build scripts and pkgeval's scripts": sum(s.cpu - s.rustc - s.tests for s in steps if s.passed),
        "steps that fail": sum(step.cpu for step in steps if not step.passed),
        "pkgeval, with resolving and copying": cost.own_cpu,
    }
    parts["the engine, and whatever else ran on the machine"] = cost.machine_cpu - sum(parts.values())
    print(f"  CPU time of {len(steps)} steps, each of which is in {file}:")
    for name, seconds in parts.items():
        print(f"  {seconds:8.1f} s  {name}")


def exits_with_0(row: dict[str, Any]) -> bool:
    return bool(row["status"] == "pass" or row["reason"] == "no-tests")


def compare(ours: Pkgeval, variants: list[dict[str, str]], selected: list[str], goal: str) -> None:
    folder = ours.folder / f"plain-{goal}"
    shutil.rmtree(folder, ignore_errors=True)
    crates, rust = {one: folder / one for one in selected}, variants[0]["conda"]
    plain_cargo.download(crates, goal, rust)
    # pkgeval's cargo finds the same downloads.
    os.environ["CARGO_HOME"] = str(plain_cargo.home(folder / selected[0]))

    ours.forget()
    cold = ours.run(f"cold-{goal}", configuration(variants, selected, goal))
    runs = {"a cold run": cold}
    print(f"{goal} of {len(crates)} crates, with {ours.jobs} at a time:")
    profile(cold.cost, cold.steps, ours.folder / f"steps-{goal}.csv")

    ran = [row for row in cold.rows if "step" in row]
    toolchains = [ours.toolchain(row) for row in {row["variant"]: row for row in ran}.values()]
    theirs, calls = measure(lambda: plain_cargo.run(crates, goal, rust, toolchains, folder / "targets", ours.jobs))
    shutil.rmtree(folder / "targets", ignore_errors=True)
    inside, passes = sum(call.cpu_seconds for call in calls.values()), sum(call.passed for call in calls.values())
    print(f"  plain cargo: {theirs.seconds:.0f} s; {passes} of {len(calls)} calls pass")
    print(f"  {inside:8.1f} s  of CPU time in its containers, and {theirs.machine_cpu - inside:.1f} s outside them")

    # A variable that differs keeps it from sharing any step with the earlier candidate.
    candidate = variants[-1] | {"env.CANDIDATE": "new"}
    runs["a new candidate"] = ours.run(f"new-{goal}", configuration([*variants[:-1], candidate], selected, goal))
    if goal == "check":
        ours.forget()
        runs["share_features"] = ours.run("shared", configuration(variants, selected, goal, "share_features = true"))
    for name, run in runs.items():
        passing = {(row["package"], row["variant"]) for row in run.rows if exits_with_0(row)}
        differing = [row for row, call in calls.items() if (row in passing) != call.passed]
        seconds, inside = run.cost.seconds, sum(step.cpu for step in run.steps)
        print(f"  {name}: {seconds:.0f} s, {theirs.seconds / seconds:.2f} times as fast; other verdicts: {differing}")
        print(f"  {inside:8.1f} s  of CPU time in {len(run.steps)} steps, and {run.cost.own_cpu:.1f} s in pkgeval")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--config", type=Path, action="append", help="for its variants, goal and `select`; repeatable")
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="it works in `crates` there")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth crate")
    parser.add_argument("--select", nargs="+", metavar="CRATE", help="in the place of the configuration's")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="pkgeval's cores, and plain cargo's workers")
    options = parser.parse_args()
    folder = options.folder.resolve() / "crates"
    folder.mkdir(parents=True, exist_ok=True)
    ours = Pkgeval(options.pkgeval.resolve(), folder, options.jobs)
    for config in options.config or [Path("bench/crates.toml"), Path("bench/crates-test.toml")]:
        settings = tomllib.loads(config.read_text())
        selected = (options.select or settings["packages"]["select"])[:: options.every]
        compare(ours, settings["variant"], selected, settings["packages"]["goal"])


if __name__ == "__main__":
    main()
