"""Measures the harness itself on a registry of General's size, with a sandbox that runs nothing."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

import workload
from harness import conda_julia, evaluate


def build() -> Path:
    """Gives the program of `harness/benches/scale.rs`."""
    command = ["cargo", "build", "--release", "--bench", "scale", "--message-format", "json-render-diagnostics"]
    messages = map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines())
    return next(Path(one["executable"]) for one in messages if one.get("target", {}).get("kind") == ["bench"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `scale` is emptied first")
    parser.add_argument("--julia", default="1.10.4", help="a conda-forge version or an installation")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_200, 12_000])
    options = parser.parse_args()
    program, folder = build(), options.folder.resolve() / "scale"
    shutil.rmtree(folder, ignore_errors=True)
    julia = (
        Path(options.julia).resolve()
        if Path(options.julia).is_dir()
        else conda_julia(program, options.julia, folder.parent)
    )
    for size in options.sizes:
        here = folder / str(size)
        workload.serve(here / "server", workload.graph(size, shared=50, mean_closure=56), 0, 0, size)
        run = evaluate(program, here, here / "server", {"first": julia, "second": julia}, "all = true")
        print(
            f"{size} packages, {run.results['steps']['ran']} steps: {run.cpu_seconds:.1f} s of CPU, {run.megabytes:.0f} MB, {run.seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
