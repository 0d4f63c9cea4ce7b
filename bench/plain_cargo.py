"""Crater's strategy: workers take the crates in turn, and each keeps one target folder for each toolchain.

A worker resolves a crate once, outside any container, where Crater does so for each toolchain. It then makes one call
of cargo for each toolchain, in a container of its own, where Crater makes two to four.
"""

import json
import os
import queue
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SETTINGS = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "config.toml"
# As pkgeval's steps, it never runs as root.
USER = f"{os.getuid() or 1000}:{os.getgid() or 1000}"
VARIABLES = {
    "CARGO_BUILD_JOBS": "1",
    "CARGO_HOME": "/cargo",
    "CARGO_TARGET_DIR": "/target",
    "CI": "true",
    "HOME": "/tmp",
    "PATH": "/usr/local/bin:/usr/bin:/bin:/opt/toolchain/bin",
}
MANIFEST = """[workspace]
resolver = "2"
[package]
name = "user-of-{package}"
version = "0.0.0"
edition = "2021"
rust-version = "{rust}"
[lib]
path = "lib.rs"
[dependencies]
{package} = "{bound}"
"""


@dataclass(frozen=True)
class Toolchain:
    variant: str
    folder: Path
    image: str


@dataclass(frozen=True)
class Call:
    passed: bool
    cpu_seconds: float


def home(folder: Path) -> Path:
    """cargo's, for the crate in `folder`. It is not the user's, whose files a container's user may be unable to read."""
    return folder.parent / ".home"


def cargo(folder: Path, *arguments: str) -> str:
    env = os.environ | {"CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "fallback", "CARGO_HOME": str(home(folder))}
    command = ["cargo", "--quiet", *arguments]
    return subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def prepare(folder: Path, selected: str, goal: str, rust: str) -> None:
    """Makes the folder that cargo runs in, with a lock for Rust from `rust` on, and downloads all that is in it."""
    package, _, version = selected.partition("@")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    manifest = folder / "Cargo.toml"
    manifest.write_text(MANIFEST.format(rust=rust, package=package, bound=f"={version}" if version else "*"))
    (folder / "lib.rs").touch()
    if goal == "test":
        metadata = json.loads(cargo(folder, "metadata", "--format-version=1"))
        root = next(node for node in metadata["resolve"]["nodes"] if node["id"] == metadata["resolve"]["root"])
        own = next(one for one in metadata["packages"] if one["id"] == root["dependencies"][0])
        shutil.rmtree(folder)
        shutil.copytree(Path(own["manifest_path"]).parent, folder)
        for name in ("Cargo.lock", "rust-toolchain", "rust-toolchain.toml"):
            (folder / name).unlink(missing_ok=True)
        published = manifest.read_text()
        unbound = re.sub(r"(?m)^rust-version = .*\n", "", published)
        manifest.write_text(
            unbound.replace("[package]\n", f'[package]\nrust-version = "{rust}"\n', 1) + "\n[workspace]"
        )
        cargo(folder, "fetch")
        manifest.write_text(published)
    else:
        cargo(folder, "fetch")
    subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)


def download(crates: dict[str, Path], goal: str, rust: str) -> None:
    """Fills cargo's download cache for the crates, which are given as they are selected, each with its folder."""
    own = home(next(iter(crates.values())))
    own.mkdir(parents=True, exist_ok=True)
    if SETTINGS.exists():
        shutil.copy(SETTINGS, own)
    for selected, folder in crates.items():
        prepare(folder, selected, goal, rust)
        # This unpacks them.
        cargo(folder, "metadata", "--format-version=1")
    subprocess.run(["chmod", "-R", "a+rX", own], check=True)


def call(folder: Path, goal: str, toolchain: Toolchain, target: Path) -> Call:
    # As for pkgeval's steps it is on the disk, since some tests fail on the engine's own file system.
    temporary = Path(tempfile.mkdtemp(dir=target.parent))
    temporary.chmod(0o777)
    read_only = {"/opt/toolchain": toolchain.folder}
    read_only |= {f"/cargo/{one.name}": one for one in home(folder).iterdir() if one.stem in ("registry", "config")}
    variables = VARIABLES | ({"CARGO_PROFILE_DEV_DEBUG": "0"} if goal == "check" else {})
    command = ["docker", "run", "--rm", "--network=none", "--cpus=1", f"--user={USER}", "--workdir=/crate"]
    command += [f"--volume={host}:{place}:ro" for place, host in read_only.items()]
    command += [f"--volume={folder}:/crate", f"--volume={target}:/target", f"--volume={temporary}:/tmp"]
    command += [f"--env={name}={value}" for name, value in variables.items()]
    command += [toolchain.image, "time", "--quiet", "--output=/target/seconds", "--format=%U %S", "timeout", "45m"]
    command += ["cargo", goal, "--frozen", *(["--no-fail-fast"] if goal == "test" else [])]
    with (folder.parent / f"{folder.name}.{toolchain.variant}.log").open("w") as log:
        status = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
    times = target / "seconds"
    seconds = sum(map(float, times.read_text().split()))
    times.unlink()
    return Call(status == 0, seconds)


def run(
    crates: dict[str, Path], goal: str, rust: str, toolchains: list[Toolchain], targets: Path, workers: int
) -> dict[tuple[str, str], Call]:
    """Gives a call for each crate's name and each variant."""
    free: queue.SimpleQueue[int] = queue.SimpleQueue()
    for worker in range(workers):
        free.put(worker)
        for toolchain in toolchains:
            (targets / f"{worker}-{toolchain.variant}").mkdir(parents=True)
            (targets / f"{worker}-{toolchain.variant}").chmod(0o777)

    def on_all(selected: str) -> dict[tuple[str, str], Call]:
        worker, name = free.get(), selected.partition("@")[0]
        try:
            prepare(crates[selected], selected, goal, rust)
            return {
                (name, one.variant): call(crates[selected], goal, one, targets / f"{worker}-{one.variant}")
                for one in toolchains
            }
        finally:
            free.put(worker)

    with ThreadPoolExecutor(workers) as pool:
        return {row: one for calls in pool.map(on_all, crates) for row, one in calls.items()}
