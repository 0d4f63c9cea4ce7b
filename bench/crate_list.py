"""Measures `plan` on a generated database dump of a registry of crates, with the tables and columns of the real one."""

import argparse
import itertools
import json
import os
import random
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

HEADERS = {
    "crates": "created_at,description,documentation,homepage,id,max_features,max_upload_size,name,readme,repository,"
    "trustpub_only,updated_at",
    "versions": "bin_names,categories,crate_id,crate_size,created_at,description,documentation,downloads,edition,"
    "features,has_lib,homepage,id,keywords,license,links,num,num_no_build,published_by,repository,rust_version,"
    "tar_sha256,updated_at,yanked,zip_json_sha256,zip_sha256",
    "dependencies": "crate_id,default_features,explicit_name,features,id,kind,optional,req,target,version_id",
}
DAY = "2026-01-01 02:00:00.123456+00"
VERSIONS = 8
DEPENDENCIES = 11
# A dependency's `kind` and `optional`, in their shares.
KINDS = ["0,f"] * 7 + ["0,t", "1,f", "2,f", "2,f"]


def write_tables(data: Path, crates: int) -> None:
    """Each crate depends on crates with lower numbers, and most on the lowest."""
    draw = random.Random(1)
    words = [draw.randbytes(draw.randint(1, 4)).hex() for _ in range(2000)]
    texts = [" ".join(draw.choices(words, k=300)) for _ in range(500)]
    ids = itertools.count(1)
    data.mkdir(parents=True)
    files = {table: (data / f"{table}.csv").open("w") for table in HEADERS}
    for table, file in files.items():
        file.write(HEADERS[table] + "\n")
    for crate in range(1, crates + 1):
        about, address = draw.choice(texts)[:80], f"https://git.example.org/owner/crate-{crate}"
        readme = f'"# A crate, ""quoted""\n\n{draw.choice(texts)}\n{draw.choice(texts)}"'
        files["crates"].write(f"{DAY},{about},,,{crate},,,crate-{crate},{readme},{address},f,{DAY}\n")
        count = draw.randint(0, 2 * DEPENDENCIES) if crate > 100 else min(crate - 1, 1)
        needs = [(int((crate - 1) ** (draw.random() ** 1.5)), draw.choice(KINDS)) for _ in range(count)]
        for minor in range(draw.randint(1, 2 * VERSIONS - 1)):
            version, yanked = next(ids), "t" if minor and draw.random() < 0.05 else "f"
            files["versions"].write(
                f'{{}},{{}},{crate},12345,{DAY},{about},,678,2021,"{{""default"": [""std""], ""std"": []}}",t,,'
                f"{version},{{}},MIT,,1.{minor}.0,1.{minor}.0,1,{address},,\\x{draw.randbytes(32).hex()},{DAY},{yanked},,\n"
            )
            files["dependencies"].writelines(
                f"{need},t,,{{}},{next(ids)},{kind},^1.{minor},,{version}\n" for need, kind in needs
            )
    for file in files.values():
        file.close()


def write_dump(dump: Path, crates: int) -> None:
    top = dump.parent / "2026-01-01-020000"
    shutil.rmtree(top, ignore_errors=True)
    write_tables(top / "data", crates)
    with tarfile.open(dump.with_suffix(".partial"), "w:gz", compresslevel=1) as packed:
        for table in HEADERS:
            packed.add(top / f"data/{table}.csv", f"{top.name}/data/{table}.csv")
    shutil.rmtree(top)
    dump.with_suffix(".partial").rename(dump)


def plan(program: Path, folder: Path, env: dict[str, str], *options: str) -> str:
    with (folder / "plan.json").open("w") as output:
        started = time.monotonic()
        command = [str(program), "plan", "--json", *options]
        child = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - started
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise SystemExit(f"`pkgeval plan` failed in {folder}")
    # A child starts with this process's peak of memory, so this one must not hold the whole plan.
    with (folder / "plan.json").open() as lines:
        rows = sum('"package":' in line for line in lines)
    cpu_seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    return f"{rows // 2} crates in {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("target/bench/crate-list"))
    parser.add_argument("--program", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--crates", type=int, default=200_000)
    parser.add_argument("--rust", default="1.80.0", help="a conda-forge version")
    options = parser.parse_args()
    program, folder = options.program.resolve(), options.folder.resolve()
    dump = folder / f"db-dump-{options.crates}.tar.gz"
    if not dump.exists():
        write_dump(dump, options.crates)
    print(f"The dump has {dump.stat().st_size / 1e6:.0f} MB.", flush=True)

    env = os.environ | {"PKGEVAL_STORE": str(folder / "store")}
    shutil.rmtree(folder / "store/entries/notes", ignore_errors=True)
    variants = "".join(
        f'[[variant]]\nname = "{name}"\nconda = "{options.rust}"\nenv.SIDE = "{name}"\n' for name in "ab"
    )
    for title, rule, *more in [
        ("all, with the dump unread", "all = true"),
        ("all", "all = true"),
        ("all, with a budget", "all = true", "--budget=10h"),
        ("top", "top = 500"),
        ("dependents_of", 'dependents_of = ["crate-50"]'),
        ("sample", "sample = 500"),
    ]:
        packages = f"[packages]\ncrate_list = {json.dumps(dump.name)}\n{rule}\n"
        (folder / "pkgeval.toml").write_text(f'ecosystem = "cargo"\n{variants}{packages}')
        # With its toolchains at hand, `plan` also looks in the store for every crate.
        subprocess.run([program, "build"], cwd=folder, env=env, capture_output=True, check=True)
        print(f"{title}: {plan(program, folder, env, *more)}", flush=True)


if __name__ == "__main__":
    main()
