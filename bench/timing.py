"""Measures how often timing cries wolf, and how often it finds a planted slowdown of 10%.

One compiler is on both sides. Nanosoldier's rule, the minimum with a tolerance of 15%, is applied to
the same samples.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# An argument, and one round of work on it: arithmetic, memory, allocation, and branches.
KERNELS = [
    ("1.5", "total = sqrt(total + x)"),
    ("ones(4096)", "@simd for value in x; total += value; end"),
    ("64", "total += length(string(round + x; pad = 20))"),
    ("Dict(key => key for key in 1:64)", "total += get(x, round % 100, 0)"),
]

PROBE = """const ROUNDS = Ref(parse(Int, ENV["ROUNDS"]))
setup() = ({argument},)
function probe(x)
    total = {number}.0
    for round in 1:ROUNDS[]
        {work}
    end
    return total < 0
end
"""


def configure(folder: Path, julia: str, count: int, rounds: int) -> None:
    """Probes that do 1,000 rounds on the baseline, and `rounds` on the other variant."""
    folder.mkdir(parents=True)
    sides = {"one": 1000, "other": rounds}
    tables = [f'[[variant]]\nname = "{name}"\nconda = "{julia}"\nenv.ROUNDS = "{n}"\n' for name, n in sides.items()]
    for number in range(count):
        argument, work = KERNELS[number % len(KERNELS)]
        (folder / f"{number}.jl").write_text(PROBE.format(argument=argument, work=work, number=number))
        tables.append(f'[[probe]]\nname = "{number}"\nfile = "{number}.jl"\n')
    (folder / "pkgeval.toml").write_text("".join(tables) + "[run]\nconfirm = 1\n")


def timings(program: Path, folder: Path) -> list[dict[str, Any]]:
    with (folder / "progress.log").open("w") as log:
        ended = subprocess.run(
            [program, "run", "--out", "out", "--fresh"], cwd=folder, stdout=log, stderr=log, check=False
        )
    if ended.returncode not in (0, 1):
        raise SystemExit(f"pkgeval failed; see {folder / 'progress.log'}")
    return [row["timing"] for row in json.loads((folder / "out/results.json").read_text())["probes"] if "timing" in row]


def by_nanosoldier(timing: dict[str, Any]) -> str:
    baseline, candidate = map(min, zip(*timing["samples"]))
    return "slower" if candidate / baseline > 1.15 else "faster" if candidate / baseline < 0.85 else "same"


@contextmanager
def busy_loop(wanted: bool) -> Iterator[None]:
    """On the first core; pkgeval times on the last."""
    if not wanted:
        yield
        return
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as child:
        os.sched_setaffinity(child.pid, {0})
        try:
            yield
        finally:
            child.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `timing` is emptied first")
    parser.add_argument("--julia", default="1.10.4", help="a conda-forge version")
    parser.add_argument("--unchanged", type=int, default=200, help="how many probes do the same on both sides")
    parser.add_argument("--planted", type=int, default=20, help="how many do a tenth more on one")
    parser.add_argument("--busy", action="store_true", help="keep another core busy meanwhile")
    options = parser.parse_args()
    folder = options.folder.resolve() / "timing"
    shutil.rmtree(folder, ignore_errors=True)
    for name, count, rounds in [("unchanged", options.unchanged, 1000), ("planted", options.planted, 1100)]:
        if count == 0:
            continue
        configure(folder / name, options.julia, count, rounds)
        with busy_loop(options.busy):
            found = timings(options.pkgeval.resolve(), folder / name)
        for rule, paces in [
            ("pkgeval", [one["pace"] for one in found]),
            ("Nanosoldier", list(map(by_nanosoldier, found))),
        ]:
            counts = ", ".join(f"{paces.count(pace)} {pace}" for pace in ["slower", "faster", "same", "noisy"])
            print(f"{len(found)} {name}, by the rule of {rule}: {counts}", flush=True)


if __name__ == "__main__":
    main()
