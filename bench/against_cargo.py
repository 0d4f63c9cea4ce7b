"""Tests crates with plain `cargo test --no-fail-fast` and with pkgeval, and prints where status or tests differ.

Both use one toolchain, one core and one crate at a time. Plain cargo runs the crates' code on this machine, with no
network but otherwise unconfined. Its logs are kept, and a published crate that has one is not run again.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ENDING = "cargo test ended: "
# A new network namespace has its loopback down. These are SIOCSIFFLAGS, and IFF_UP with IFF_RUNNING.
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x41))
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.execvp(sys.argv[1], sys.argv[1:])
"""


@dataclass(frozen=True)
class Result:
    status: str
    # Both are unknown where something did not compile, since plain cargo then runs no test.
    passed: int | None
    failures: Counter[str]


def short(test: str) -> str:
    """Without what differs in the names of documentation tests: their spaces, and their folder in a workspace."""
    return re.sub(r"^\S*?/(?=src/)", "", test).replace(" ", "")


def download(name: str, version: str, scratch: Path, cargo: Path) -> Path:
    """Gives the folder in which cargo has unpacked that published crate."""
    manifest = '[workspace]\n[package]\nname = "user"\nversion = "0.0.0"\n[lib]\npath = "lib.rs"\n'
    (scratch / "Cargo.toml").write_text(f'{manifest}[dependencies]\n{name} = "={version.split("+")[0]}"\n')
    (scratch / "lib.rs").touch()
    command = [str(cargo), "vendor", "--quiet", "--respect-source-config", "--versioned-dirs"]
    subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    return scratch / "vendor" / f"{name}-{version}"


def run_cargo(toolchain: Path, row: dict[str, Any], folder: Path | None, log: Path, seconds: int) -> None:
    cargo = toolchain / "bin/cargo"
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+b") as output:
        scratch = Path(name)
        for inner in ("download", "home"):
            (scratch / inner).mkdir()
        # A local crate is tested in its place, where it has its repository and its links.
        place = folder or Path(
            shutil.move(download(row["package"], row["version"], scratch / "download", cargo), scratch)
        )
        env = {
            "PATH": f"{toolchain / 'bin'}:{os.environ['PATH']}",
            "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
            "HOME": str(scratch / "home"),
            "LANG": "C.UTF-8",
            "CI": "true",
        }
        # Without this PATH, rustup would follow a crate's `rust-toolchain` file.
        online = os.environ | {"PATH": env["PATH"]}
        code = subprocess.run([cargo, "fetch"], cwd=place, env=online, stdout=output, stderr=output).returncode
        if code == 0:
            command = ["unshare", "--net", "--map-root-user", sys.executable, "-c", WITH_LOOPBACK]
            # Root is refused no file, and some tests count on a refusal.
            command += ["unshare", "--map-user=1000", "--map-group=1000"]
            command += ["timeout", "--kill-after=5", str(seconds), str(cargo), "test", "--offline", "--no-fail-fast"]
            command += ["--package", f"{row['package']}@{row['version']}"] if folder else []
            code = subprocess.run(
                command, cwd=place, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            ).returncode
        output.seek(0)
        status = {0: "pass", 124: "killed", 137: "killed"}.get(code, "fail")
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(output.read() + f"\n{ENDING}{status}\n".encode())


def of_cargo(log: Path) -> Result:
    text = log.read_text(errors="replace")
    status = text.rsplit(ENDING, 1)[1].strip()
    if not re.search(r"^ +Finished ", text, re.MULTILINE):
        return Result(status, None, Counter())
    passed, failures = 0, Counter[str]()
    for program in re.split(r"(?m)^ +(?:Running|Doc-tests) .*$", text)[1:]:
        counts = re.findall(r"^test result: \w+\. (\d+) passed", program, re.MULTILINE)
        # pkgeval counts a program with its own harness as one test.
        is_own = not re.search(r"^running \d+ tests?$", program, re.MULTILINE)
        passed += int("to rerun pass" not in program) if is_own else sum(map(int, counts))
        for names in re.findall(r"^failures:\n((?:    .+\n)+)\ntest result: ", program, re.MULTILINE):
            failures.update(short(name.strip()) for name in names.splitlines())
    return Result(status, passed, failures)


def of_pkgeval(row: dict[str, Any]) -> Result:
    # cargo knows neither crashes nor blocked crates, passes with no test, and does not see a crash that is survived.
    passes = row.get("without_crashes") == "pass" or row["reason"] == "no-tests"
    status = "pass" if passes else {"crash": "fail", "blocked": "fail"}.get(row["status"], row["status"])
    if row["reason"] == "incompatible":
        return Result("fail", None, Counter())
    tests = row.get("tests", {})
    stops = [stop for stop in tests.get("stops", []) if stop["set"] != "doc"]
    if not tests or any(stop["set"] not in tests.get("sets", {}) for stop in stops):
        return Result(status, None, Counter())
    names = (test["test"].removeprefix(f"{test['set']}: ") for test in tests.get("failed", []))
    return Result(status, tests["passed"], Counter(map(short, names)))


def evaluate(program: Path, work: Path, toolchain: Path, crate: str | Path) -> list[dict[str, Any]]:
    """Alone, since local crates would take the place of each other's dependencies."""
    work.mkdir(parents=True, exist_ok=True)
    (work / "pkgeval.toml").write_text(
        f'ecosystem = "cargo"\n[[variant]]\nname = "rust"\npath = {json.dumps(str(toolchain))}\n'
        f"[packages]\n{'paths' if isinstance(crate, Path) else 'select'} = {json.dumps([str(crate)])}\n"
        "[run]\nconfirm = 1\n"
    )
    results = work / "out/results.json"
    shutil.rmtree(results.parent, ignore_errors=True)
    with (work / "progress.log").open("w") as log:
        subprocess.run([program, "run", "--jobs", "1", "--out", "out"], cwd=work, stdout=log, stderr=log)
    rows: list[dict[str, Any]] = json.loads(results.read_text())["results"] if results.exists() else []
    return rows


def crates(arguments: list[str]) -> list[str | Path]:
    found: list[str | Path] = []
    for given in map(Path, arguments):
        if (given / "Cargo.toml").exists():
            found.append(given.resolve())
        elif given.is_dir():
            found += sorted(manifest.parent.resolve() for manifest in given.glob("*/Cargo.toml"))
        else:
            found += given.read_text().split() if given.is_file() else [str(given)]
    return found


def describe(name: str, theirs: Result, ours: Result, log: Path) -> str:
    lines = [f"{name}: {theirs.status} with cargo, {ours.status} with pkgeval; see {log}"]
    if theirs.passed != ours.passed:
        lines.append(f"  tests that pass: {theirs.passed} with cargo, {ours.passed} with pkgeval")
    for side, one, other in [("cargo", theirs, ours), ("pkgeval", ours, theirs)]:
        if only := one.failures - other.failures:
            lines.append(f"  fails only with {side}: {', '.join(only)}")
    return "\n".join(lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crates", nargs="+", help="published names, files with a name on each line, or folders")
    parser.add_argument("--toolchain", type=Path, help="a folder with bin/rustc [default: that of this machine's]")
    parser.add_argument("--seconds", type=int, default=600, help="the time limit of plain cargo")
    parser.add_argument("--program", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/against-cargo"))
    options = parser.parse_args()
    sysroot = options.toolchain or subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    program, work, toolchain = options.program.resolve(), options.folder.resolve(), Path(sysroot).resolve()

    statuses: Counter[str] = Counter()
    differences = passed = failed = 0
    for crate in crates(options.crates):
        folder = crate if isinstance(crate, Path) else None
        own = work / "pkgeval" / (folder.name if folder else crate)
        rows = evaluate(program, own, toolchain, crate)
        if not rows:
            differences += 1
            statuses["not run"] += 1
            print(f"{crate}: pkgeval gave no result; see {own / 'progress.log'}", flush=True)
        for row in rows:
            if not row["version"]:
                differences += 1
                statuses["not run"] += 1
                print(f"{crate}: pkgeval found no version; see {own / 'out/report.md'}", flush=True)
                continue
            log = work / "plain" / toolchain.name / f"{row['package']}-{row['version']}.log"
            if folder or not log.exists():
                run_cargo(toolchain, row, folder, log, options.seconds)
            theirs, ours = of_cargo(log), of_pkgeval(row)
            statuses[theirs.status] += 1
            passed, failed = passed + (theirs.passed or 0), failed + theirs.failures.total()
            if theirs != ours:
                differences += 1
                print(describe(row["package"], theirs, ours, log), flush=True)
    counts = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    print(
        f"{differences} of {statuses.total()} crates differ. With cargo: {counts}; {passed} tests pass, {failed} fail."
    )
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
