"""The other ways to test the same packages, with pkgeval's image, variables and cores.

Their Pkg server is a folder and their registry is installed beforehand, so none waits for a download.
"""

import os
import shlex
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

VARIABLES = {
    **dict.fromkeys(["CI", "PKGEVAL", "JULIA_PKGEVAL"], "true"),
    **dict.fromkeys(
        ["JULIA_CPU_THREADS", "JULIA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "JULIA_NUM_PRECOMPILE_TASKS"], "1"
    ),
    "JULIA_PKG_PRECOMPILE_AUTO": "0",
    "JULIA_PKG_SERVER": "file:///server",
    "JULIA_DEPOT_PATH": "/job/depot:/registry:",
    "HOME": "/job",
    "LANG": "C.UTF-8",
}
JULIA = "/opt/toolchain/bin/julia --startup-file=no --color=no"
# The floor needs each environment as Pkg made it, and the folder of its tests.
WITH_PKG = """using Pkg
Pkg.activate("/job/project")
Pkg.add(name = ARGS[1], version = ARGS[2])
write("/job/tests", joinpath(dirname(dirname(Base.find_package(ARGS[1]))), "test"))
Pkg.test(ARGS[1]; test_fn = () -> cp(dirname(Base.active_project()), "/job/environment"))"""


@dataclass(frozen=True)
class Job:
    package: str
    version: str
    variant: str
    julia: Path


@dataclass
class Done:
    seconds: float
    passed: bool


def link_new(source: Path, target: Path) -> None:
    if source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["cp", "--archive", "--link", "--no-clobber", f"{source}/.", target], check=False, capture_output=True
        )


class Opponents:
    def __init__(self, folder: Path, server: Path, cores: int) -> None:
        self.folder, self.server, self.cores = folder, server, cores
        self.image = subprocess.check_output(["docker", "images", "--quiet", "pkgeval-runner"], text=True).split()[0]
        self.copying = threading.Lock()
        path = (server / "registries").read_text().split()[0]
        _, _, uuid, tree = path.split("/")
        registries = folder / "registry/registries"
        registries.mkdir(parents=True)
        shutil.copy(server / path[1:], registries / "General.tar.gz")
        (registries / "General.toml").write_text(
            f'git-tree-sha1 = "{tree}"\nuuid = "{uuid}"\npath = "General.tar.gz"\n'
        )

    def container(self, folder: Path, julia: Path, script: str) -> Done:
        (folder / "tmp").mkdir(parents=True)
        mounts = [
            f"{folder}:/job",
            f"{folder}/tmp:/tmp",
            f"{self.folder}/registry:/registry:ro",
            f"{self.server}:/server:ro",
        ]
        mounts += [f"{julia}:/opt/toolchain:ro", f"{julia}:{julia}:ro"]
        options = [f"--volume={mount}" for mount in mounts] + [
            f"--env={name}={value}" for name, value in VARIABLES.items()
        ]
        options += ["--rm", "--network=none", "--cpus=1", f"--user={os.getuid()}:{os.getgid()}"]
        started = time.monotonic()
        with (folder / "log").open("w") as log:
            ended = subprocess.run(
                ["docker", "run", *options, self.image, "sh", "-c", script], stdout=log, stderr=log, check=False
            )
        return Done(time.monotonic() - started, ended.returncode == 0)

    def with_pkg(self, way: str, jobs: list[Job]) -> tuple[float, dict[Job, Done]]:
        """`way` is `plain`, or `shared` for packages and caches that are copied back for later jobs."""

        def one(job: Job) -> Done:
            folder, shared = self.folder / way / job.variant / job.package, self.folder / "depots" / job.variant
            parts = ["packages", "artifacts", "compiled"] if way == "shared" else []
            with self.copying:
                for part in parts:
                    link_new(shared / part, folder / "depot" / part)
            done = self.container(folder, job.julia, f"{JULIA} -e {shlex.quote(WITH_PKG)} {job.package} {job.version}")
            with self.copying:
                for part in parts:
                    link_new(folder / "depot" / part, shared / part)
            return done

        started = time.monotonic()
        with ThreadPoolExecutor(self.cores) as pool:
            done = dict(zip(jobs, pool.map(one, jobs)))
        return time.monotonic() - started, done

    def floor(self, jobs: list[Job]) -> float:
        """After the `shared` way: each variant's tests one after another, in one container and one
        depot and with no Pkg, so that everything is compiled exactly once."""

        def one(variant: str) -> float:
            folder = self.folder / "floor" / variant
            for part in ["packages", "artifacts"]:
                link_new(self.folder / "depots" / variant / part, folder / "depot" / part)
            own = [job for job in jobs if job.variant == variant]
            lines = []
            for job in own:
                earlier = self.folder / "shared" / variant / job.package
                link_new(earlier / "environment", folder / job.package)
                test = f"{JULIA} --check-bounds=yes --depwarn=yes --warn-overwrite=yes -e 'include(\"runtests.jl\")'"
                lines.append(
                    f"cd {(earlier / 'tests').read_text()} && JULIA_LOAD_PATH=@:/job/{job.package} {test} || echo FAILED {job.package}"
                )
            return self.container(folder, own[0].julia, "\n".join(lines)).seconds

        with ThreadPoolExecutor(self.cores) as pool:
            return sum(pool.map(one, dict.fromkeys(job.variant for job in jobs))) / self.cores
