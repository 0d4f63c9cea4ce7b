"""Runs the pkgeval under measurement."""

import functools
import http.server
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Measured:
    seconds: float
    cpu_seconds: float
    megabytes: float
    results: dict[str, Any]


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def loopback(folder: Path) -> Iterator[str]:
    handler = functools.partial(Quiet, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def conda_julia(program: Path, version: str, folder: Path) -> Path:
    """Has pkgeval install that Julia in a store of its own, and finds it there."""
    store = folder / f"julia-{version}"
    config = folder / f"julia-{version}.toml"
    folder.mkdir(parents=True, exist_ok=True)
    config.write_text(f'[[variant]]\nname = "julia"\nconda = "{version}"\n')
    subprocess.run([program, "build", "--config", config], env=os.environ | {"PKGEVAL_STORE": str(store)}, check=True)
    return next((store / "entries").rglob("bin/julia")).parent.parent


def evaluate(
    program: Path, folder: Path, server: Path, variants: dict[str, Path], packages: str, *options: str
) -> Measured:
    """Runs with the store in `folder`. Getting the toolchains comes first, and is not measured."""
    # A variable that differs keeps two variants of one Julia from sharing any step.
    sections = [
        f'[[variant]]\nname = "{name}"\npath = {json.dumps(str(julia))}\nenv.SIDE = "{name}"\n'
        for name, julia in variants.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    # No other method confirms its verdicts, so that is left out.
    (folder / "pkgeval.toml").write_text(
        "".join(sections) + f"[packages]\n{packages}\n[run]\nconfirm = 1\ndebugger = false\n"
    )
    with loopback(server) as url, (folder / "progress.log").open("a") as log:
        env = os.environ | {"PKGEVAL_STORE": str(folder / "store"), "JULIA_PKG_SERVER": url}
        subprocess.run([program, "build"], cwd=folder, env=env, stdout=log, stderr=log, check=True)
        started = time.monotonic()
        child = subprocess.Popen(
            [program, "run", "--out", "out", *options], cwd=folder, env=env, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - started
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        raise SystemExit(f"pkgeval failed; see {folder / 'progress.log'}")
    results = json.loads((folder / "out/results.json").read_text())
    return Measured(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, results)
