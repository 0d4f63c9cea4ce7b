"""Races pkgeval against plain cargo with a fresh container and target folder for each crate.

pkgeval runs with `share_features` and without. All have the same toolchains, image, settings and cores, and find the
crates in cargo's download cache. pkgeval's time includes resolving, and plain cargo's does not. The verdicts are
compared as well.
"""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HOME = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
VARIABLES = {
    "CARGO_BUILD_JOBS": "1",
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_HOME": "/tmp/cargo",
    "CARGO_TARGET_DIR": "/tmp/target",
    "RUSTC": "/opt/toolchain/bin/rustc",
    "RUSTFLAGS": "--cap-lints=warn",
}
MANIFEST = """[workspace]
resolver = "2"
[package]
name = "user"
version = "0.0.0"
edition = "2021"
rust-version = "{rust}"
[lib]
path = "lib.rs"
[dependencies]
{package} = "{bound}"
"""


def fetch(folder: Path, package: str, bound: str, rust: str) -> None:
    folder.mkdir(parents=True)
    (folder / "Cargo.toml").write_text(MANIFEST.format(rust=rust, package=package, bound=bound))
    (folder / "lib.rs").touch()
    env = os.environ | {"CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback"}
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=folder, env=env, check=True)


def plain(folder: Path, row: dict[str, Any], store: Path) -> bool:
    """With the image and the toolchain that the row's own step had."""
    step = json.loads(gzip.decompress(next((store / "entries/steps" / row["step"]).rglob("*.gz")).read_bytes()))
    mounts = {"/opt/toolchain": step["inputs"][0]["read-only"]["host"], "/crate": folder}
    mounts |= {f"/tmp/cargo/{name}": HOME / name for name in ("registry", "config.toml") if (HOME / name).exists()}
    command = ["docker", "run", "--rm", "--network=none", "--cpus=1", "--workdir=/crate"]
    command += [f"--volume={host}:{target}:ro" for target, host in mounts.items()]
    command += [f"--env={name}={value}" for name, value in VARIABLES.items()]
    command += [step["image"], "/opt/toolchain/bin/cargo", "check", "--frozen"]
    with (folder.parent / f"{row['package']}.{row['variant']}.log").open("w") as log:
        return subprocess.run(command, stdout=log, stderr=log, check=False).returncode == 0


def evaluate(program: Path, folder: Path, config: str) -> tuple[float, dict[str, Any]]:
    """From an empty store, except for the toolchains."""
    folder.mkdir(parents=True)
    (folder / "pkgeval.toml").write_text(config)
    env = os.environ | {"PKGEVAL_STORE": str(folder / "store")}

    def pkgeval(*arguments: str | Path) -> float:
        started = time.monotonic()
        with (folder / "progress.log").open("a") as log:
            command = [program, *arguments, "--config", folder / "pkgeval.toml"]
            if subprocess.run(command, env=env, stdout=log, stderr=log, check=False).returncode not in (0, 1):
                raise SystemExit(f"pkgeval failed; see {folder / 'progress.log'}")
        return time.monotonic() - started

    pkgeval("build")
    seconds = pkgeval("run", "--out", folder / "out")
    run = json.loads((folder / "out/results.json").read_text())
    records = (json.loads(file.read_text())["record"] for file in folder.glob("store/entries/steps/*/*/record.json"))
    cpu = sum(record["usage"]["cpu_seconds"] for record in records)
    print(f"{folder.name}: {seconds:.0f} s; {cpu:.0f} s of CPU inside its steps: {run['steps']}", flush=True)
    return seconds, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--config", type=Path, default=Path("bench/crates.toml"), help="a file of the same form")
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `crates` is emptied first")
    options = parser.parse_args()
    folder = options.folder.resolve() / "crates"
    shutil.rmtree(folder, ignore_errors=True)
    exact = options.config.read_text()
    settings = tomllib.loads(exact)
    rust = settings["variant"][0]["conda"]
    for name in settings["packages"]["select"]:
        fetch(folder / "downloads" / name, name, "*", rust)
    configs = {"shared": exact.replace("[packages]", "[packages]\nshare_features = true"), "exact": exact}
    ours = {way: evaluate(options.pkgeval, folder / way, config) for way, config in configs.items()}

    _, run = ours["exact"]
    rows = [row for row in run["results"] if "step" in row]
    for name, row in {row["package"]: row for row in rows}.items():
        fetch(folder / "plain" / name, name, f"={row['version']}", rust)
    started = time.monotonic()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda row: plain(folder / "plain" / row["package"], row, folder / "exact/store"), rows))
    theirs = time.monotonic() - started
    print(f"plain cargo: {theirs:.0f} s; {sum(passed)} of {len(rows)} pass")
    verdicts = {(row["package"], row["variant"]): passes for row, passes in zip(rows, passed)}
    for way, (seconds, run) in ours.items():
        own = {(row["package"], row["variant"]): row["status"] == "pass" for row in run["results"]}
        differing = [row for row, passes in verdicts.items() if own[row] != passes]
        print(f"plain cargo takes {theirs / seconds:.2f} times as long as {way}; verdicts that differ: {differing}")


if __name__ == "__main__":
    main()
