"""Runs 2,000 steps in real containers, and fails if pkgeval grows or leaves anything behind."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import workload
from harness import conda_julia, loopback

# What a step's result may add to the memory. The report needs them all.
KILOBYTES_A_STEP = 8


@dataclass
class Sample:
    steps: int
    kilobytes: int
    files: int


def sample(process: int, log: Path) -> Sample:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    steps = sum(line.startswith("[") for line in log.read_text().splitlines())
    return Sample(steps, int(status.get("RssAnon", "0").split()[0]), len(os.listdir(f"/proc/{process}/fd")))


def in_docker() -> set[str]:
    lists = [["ps", "--all", "--filter", "label=pkgeval.store"], ["volume", "ls"]]
    return {name for one in lists for name in subprocess.check_output(["docker", *one, "--quiet"], text=True).split()}


def soak(program: Path, folder: Path, server: str) -> list[Sample]:
    (folder / "tmp").mkdir()
    own = {"PKGEVAL_STORE": str(folder / "store"), "TMPDIR": str(folder / "tmp"), "JULIA_PKG_SERVER": server}
    log, samples = folder / "progress.log", []
    with (
        log.open("w") as sink,
        subprocess.Popen(
            [program, "run", "--out", "out"], cwd=folder, env=os.environ | own, stdout=sink, stderr=sink
        ) as child,
    ):
        while child.poll() is None:
            samples.append(sample(child.pid, log))
            time.sleep(1)
    if child.returncode != 0:
        raise SystemExit(f"pkgeval failed; see {log}")
    return samples


def typical(samples: list[Sample]) -> Sample:
    columns = zip(*((one.steps, one.kilobytes, one.files) for one in samples))
    return Sample(*map(statistics.median_low, columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `soak` is emptied first")
    parser.add_argument("--julia", default="1.10.4", help="a conda-forge version")
    parser.add_argument("--steps", type=int, default=2000, help="two for each package")
    options = parser.parse_args()
    program, folder = options.pkgeval.resolve(), options.folder.resolve() / "soak"
    shutil.rmtree(folder, ignore_errors=True)
    julia, count = conda_julia(program, options.julia, folder.parent), options.steps // 2
    workload.serve(folder / "server", workload.graph(count, shared=10, mean_closure=4), 0, 0, count)
    (folder / "pkgeval.toml").write_text(
        f'[[variant]]\nname = "julia"\npath = {json.dumps(str(julia))}\n[packages]\nall = true\n'
    )
    before = in_docker()
    with loopback(folder / "server") as url:
        samples = soak(program, folder, url)

    results = json.loads((folder / "out/results.json").read_text())
    ran, failed = results["steps"]["ran"], sum(row["status"] != "pass" for row in results["results"])
    early, late = (typical([one for one in samples if tenth <= one.steps * 10 / ran < tenth + 1]) for tenth in (1, 8))
    left = [*(in_docker() - before), *(folder / "tmp").iterdir(), *(folder / "store/work").iterdir()]
    print(f"{ran} steps in {results['seconds']:.0f} s, {failed} packages failed, and {len(left)} things were left")
    for one in (early, late):
        print(f"At step {one.steps}: {one.kilobytes / 1000:.1f} MB and {one.files} open files")
    has_grown = late.kilobytes - early.kilobytes > KILOBYTES_A_STEP * (late.steps - early.steps)
    if failed or left or has_grown or late.files > early.files * 1.5:
        raise SystemExit(f"The soak failed. Left: {left}")


if __name__ == "__main__":
    main()
