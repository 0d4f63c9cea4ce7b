"""Tests Julia packages with plain Pkg and with pkgeval, and prints where status or failing tests differ.

Plain Pkg runs the packages' code on this machine, unconfined, and both use the Pkg server in JULIA_PKG_SERVER.
Its logs are kept, and a package that has one is not run again.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import conda_julia

REPORT = re.compile(
    r"^(?:(?P<set>.*): )?(?:Log )?(?:Test Failed|Error During Test) at (?P<place>.+:\d+)\n"
    r"(?P<outside> +Got exception outside of a @test)?",
    re.MULTILINE,
)
ENDING = "Pkg.test ended: "


@dataclass(frozen=True)
class Result:
    status: str
    failures: Counter[str]


def short(place: str) -> str:
    """A file's name and line, which is what both sides' paths have in common. Test's own lines have no number."""
    return re.sub(r"^Test\.jl:\d+$", "Test.jl", place.rsplit("/", 1)[-1])


def run_pkg(julia: Path, row: dict[str, Any], folder: Path | None, log: Path, depot: Path, seconds: int) -> None:
    name = json.dumps(row["package"])
    install = f"Pkg.add(name={name}, version={json.dumps(row['version'])})" if row["version"] else f"Pkg.add({name})"
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+b") as output:
        if folder:
            subprocess.run(["cp", "-a", folder, f"{scratch}/{folder.name}"], check=True)
        project = Path(scratch, folder.name if folder else "environment")
        # Pkg.test precompiles by itself, with flags that make what `add` would compile useless.
        registered = f'withenv(() -> {install}, "JULIA_PKG_PRECOMPILE_AUTO" => 0); Pkg.test({name})'
        program = f"using Pkg; {'Pkg.test()' if folder else registered}"
        env = os.environ | {"CI": "true", "HOME": scratch, "JULIA_DEPOT_PATH": f"{depot}:", "LANG": "C.UTF-8"}
        command = ["timeout", "--kill-after=5", str(seconds)]
        command += [str(julia / "bin/julia"), f"--project={project}", "-e", program]
        ended = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=scratch)
        output.seek(0)
        status = {0: "pass", 124: "killed", 137: "killed"}.get(ended.returncode, "fail")
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(output.read() + f"\n{ENDING}{status}\n".encode())


def of_pkg(log: Path, sets: list[str]) -> Result:
    """The names of the known `sets` tell a set from what the tests have printed before it on the same line."""

    def name(printed: str) -> str:
        return max((known for known in sets if known and printed.endswith(known)), key=len, default=printed)

    text = re.sub(r"\x1b\[[0-9;]*m", "", log.read_text(errors="replace"))
    status = "skip" if "did not provide a `test/runtests.jl`" in text else text.rsplit(ENDING, 1)[1].strip()
    reports = REPORT.finditer(text)
    found = [f"set {name(one['set'] or '')}" if one["outside"] else short(one["place"]) for one in reports]
    return Result(status, Counter(found if status == "fail" else []))


def of_pkgeval(row: dict[str, Any]) -> Result:
    # Pkg knows neither crashes nor blocked packages, and does not see a crash that the tests survive.
    survived = row.get("without_crashes") == "pass"
    status = "pass" if survived else {"crash": "fail", "blocked": "fail"}.get(row["status"], row["status"])
    failures: Counter[str] = Counter()
    if status == "fail":
        tests = row.get("tests", {})
        for test in tests.get("failed", []):
            failures[short(test["test"])] += test["count"]
        failures.update(f"set {stop['set']}" for stop in tests.get("stops", []) if stop["set"])
    return Result(status, failures)


def evaluate(program: Path, work: Path, julias: list[str], names: list[str], folders: list[Path]) -> Path:
    variants = "".join(f'[[variant]]\nname = "{julia}"\nconda = "{julia}"\n' for julia in julias)
    packages = f"[packages]\nselect = {json.dumps(names)}\npaths = {json.dumps([str(one) for one in folders])}\n"
    (work / "pkgeval.toml").write_text(f"{variants}{packages}[run]\nconfirm = 1\ndebugger = false\n")
    subprocess.run([program, "run", "--out", "out"], cwd=work, stdout=subprocess.DEVNULL)
    return work / "out"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="registered names, files with a name on each line, or folders")
    parser.add_argument("--julia", action="append", help="a version on conda-forge, or several [default: 1.12.5]")
    parser.add_argument("--run", type=Path, help="a finished run of registered packages, to use in place of a new one")
    parser.add_argument("--seconds", type=int, default=600, help="the time limit of plain Pkg")
    parser.add_argument("--program", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/against-pkg"))
    options = parser.parse_args()
    program, work = options.program.resolve(), options.folder.resolve()
    work.mkdir(parents=True, exist_ok=True)

    names: list[str] = []
    folders: dict[str, Path] = {}
    for given in map(Path, options.packages):
        if given.is_dir():
            projects = [given / "Project.toml"] if (given / "Project.toml").exists() else given.glob("*/Project.toml")
            for project in projects:
                for name in re.findall(r'^name *= *"(.+)"', project.read_text(), re.MULTILINE):
                    folders[name] = project.parent.resolve()
        else:
            names += given.read_text().split() if given.is_file() else [str(given)]
    run = options.run or evaluate(program, work, options.julia or ["1.12.5"], names, list(folders.values()))
    results = json.loads((run / "results.json").read_text())

    versions = {variant["name"]: variant["version"] for variant in results["variants"]}
    julias: dict[str, Path] = {}
    statuses: Counter[str] = Counter()
    differences = failures = 0
    for row in (row for row in results["results"] if row["reason"] != "incompatible"):
        version, name = versions[row["variant"]], row["package"]
        log = work / "plain" / version / f"{name}.log"
        if not log.exists():
            julias[version] = julias.get(version) or conda_julia(program, version, work)
            run_pkg(julias[version], row, folders.get(name), log, work / f"depot-{version}", options.seconds)
        sets = [stop["set"] for stop in row.get("tests", {}).get("stops", [])]
        theirs, ours = of_pkg(log, sets), of_pkgeval(row)
        statuses[theirs.status] += 1
        failures += theirs.failures.total()
        if theirs != ours:
            differences += 1
            print(f"{name} on {version}: {theirs.status} with Pkg, {ours.status} with pkgeval; see {log}")
            for side, one, other in [("Pkg", theirs, ours), ("pkgeval", ours, theirs)]:
                if only := one.failures - other.failures:
                    print(f"  fails only with {side}: {', '.join(only)}")
            sys.stdout.flush()
    counts = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items()))
    print(f"{differences} of {statuses.total()} results differ. Pkg has {counts}, and {failures} failures of tests.")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
