"""Compares pkgeval with plain Pkg, a shared depot and the floor. docs/performance.md has the method."""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

import workload
from harness import Measured, conda_julia, evaluate
from opponents import Done, Job, Opponents


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `compare` is emptied first")
    parser.add_argument("--julia", action="append", help="a conda-forge version or an installation; twice for two")
    parser.add_argument("--packages", type=int, default=60, help="how many to generate")
    parser.add_argument("--test-seconds", type=float, default=2)
    parser.add_argument(
        "--plain-every",
        type=int,
        default=1,
        metavar="N",
        help="time every Nth package the plain way, and scale; 0 for none",
    )
    parser.add_argument(
        "--shared-first",
        type=int,
        metavar="N",
        help="time the shared depot and the floor on the N packages with the fewest dependencies, and scale",
    )
    parser.add_argument(
        "--server", type=Path, help="a static Pkg server with real packages, in the place of generated ones"
    )
    parser.add_argument("--select", nargs="+", metavar="NAME", help="the packages of that server")
    return parser.parse_args()


def rounds_a_second(julia: Path, level: str) -> float:
    timing = f"print(@elapsed {workload.work(10**9)})"
    return 10**9 / float(subprocess.check_output([julia / "bin/julia", "--startup-file=no", level, "-e", timing]))


def generate(options: argparse.Namespace, julia: Path, server: Path) -> list[str]:
    """The packages' names, ordered by their number of dependencies."""
    # Julia does not optimise the code that it runs while precompiling.
    precompiling, testing = rounds_a_second(julia, "-O0"), rounds_a_second(julia, "-O2")
    packages = workload.graph(options.packages, shared=5, mean_closure=options.packages / 4)
    workload.serve(server, packages, int(2 * precompiling), int(options.test_seconds * testing), workload.GENERAL_SIZE)
    print(
        f"{len(packages)} packages with {sum(len(one.closure) for one in packages) / len(packages):.1f} transitive dependencies on average"
    )
    return [package.name for package in sorted(packages, key=lambda package: len(package.closure))]


def show(name: str, seconds: float, cold: Measured) -> None:
    print(
        f"{name:<34}{seconds:8.1f} s{seconds / cold.seconds:8.3f} x the cold run{cold.seconds / seconds:9.2f} the other way",
        flush=True,
    )


def show_verdicts(cold: Measured, with_pkg: dict[Job, Done]) -> None:
    rows = {(row["package"], row["variant"]): row for row in cold.results["results"]}
    for job, done in with_pkg.items():
        row = rows[job.package, job.variant]
        mark = "" if done.passed == (row["status"] == "pass") else "  DISAGREES"
        print(
            f"{job.package} {job.version} on {job.variant}: {row['reason'] or row['status']}; Pkg.test {'passes' if done.passed else 'fails'}{mark}"
        )


def main() -> None:
    options = arguments()
    program, folder, cores = (
        options.pkgeval.resolve(),
        options.folder.resolve() / "compare",
        len(os.sched_getaffinity(0)),
    )
    shutil.rmtree(folder, ignore_errors=True)
    julias = [
        Path(one).resolve() if Path(one).is_dir() else conda_julia(program, one, folder.parent)
        for one in options.julia or ["1.10.4"]
    ]
    variants = {"first": julias[0], "second": julias[-1]}
    server = options.server.resolve() if options.server else folder / "server"
    names = options.select or generate(options, julias[0], server)
    selection = f"select = {json.dumps(names)}"

    cold = evaluate(program, folder / "pkgeval", server, variants, selection)
    show(f"pkgeval, cold ({cold.results['steps']['precompile_misses']} misses)", cold.seconds, cold)
    again = evaluate(program, folder / "pkgeval", server, variants, selection)
    show(f"unchanged rerun ({again.results['steps']['ran']} steps run)", again.seconds, cold)
    if options.plain_every and not options.select:
        candidate = evaluate(program, folder / "pkgeval", server, {"first": julias[0], "third": julias[-1]}, selection)
        show("new candidate, stored baseline", candidate.seconds, cold)

    # The variants alternate, so that two jobs at once seldom compile the same thing.
    versions = {(row["package"], row["variant"]): row["version"] for row in cold.results["results"]}
    jobs = [Job(name, versions[name, variant], variant, julia) for name in names for variant, julia in variants.items()]
    opponents = Opponents(folder, server, cores)
    first = [job for job in jobs if job.package in names[: options.shared_first]]
    seconds, shared = opponents.with_pkg("shared", first)
    scale = len(jobs) / len(first)
    show(f"shared depot ({sum(done.passed for done in shared.values())} of {len(first)} pass)", seconds * scale, cold)
    show("floor", opponents.floor(first) * scale, cold)
    if options.plain_every:
        sample = [job for job in jobs if job.package in names[options.plain_every // 2 :: options.plain_every]]
        _, plain = opponents.with_pkg("plain", sample)
        show(
            f"plain ({len(sample)} of {len(jobs)} timed)",
            sum(done.seconds for done in plain.values()) / len(sample) * len(jobs) / cores,
            cold,
        )
        shared |= plain
    if options.select:
        show_verdicts(cold, shared)


if __name__ == "__main__":
    main()
