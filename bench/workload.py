"""Generates registries to measure on, laid out as a static Pkg server."""

import hashlib
import io
import random
import tarfile
import uuid
from dataclasses import dataclass
from pathlib import Path

GENERAL_SIZE = 14_028
GENERAL_UUID = "23338594-aafe-5451-b93e-139f81909106"
Files = dict[str, str]


@dataclass(frozen=True)
class Package:
    name: str
    needs: tuple["Package", ...]
    closure: frozenset[str]


def identity(name: str) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_DNS, name)


def graph(count: int, shared: int, mean_closure: float) -> list[Package]:
    """Packages of which the first `shared` are widely needed, with that mean of transitive dependencies."""
    chance = random.Random(1)
    packages: list[Package] = []
    owed = 0.0
    for number in range(count):
        # Each package makes up for what the ones before it fell short of the mean.
        owed += mean_closure
        wanted = min(owed, 2 * mean_closure) if number >= shared else min(number, 2)
        needs: list[Package] = []
        closure: set[str] = set()
        for _ in range(min(number, 40)):
            other = packages[chance.randrange(min(shared, number) if chance.random() < 0.3 else number)]
            if other.name not in closure and len(closure | other.closure) < wanted:
                needs.append(other)
                closure |= other.closure | {other.name}
        packages.append(Package(f"Work{number}", tuple(needs), frozenset(closure)))
        owed -= len(closure)
    return packages


def tree_hash(files: Files) -> bytes:
    def object_id(kind: str, content: bytes) -> bytes:
        return hashlib.sha1(f"{kind} {len(content)}\0".encode() + content).digest()

    rows = {
        name: b"100644 " + name.encode() + b"\0" + object_id("blob", text.encode())
        for name, text in files.items()
        if "/" not in name
    }
    folders: dict[str, Files] = {}
    for path, text in files.items():
        if "/" in path:
            folder, rest = path.split("/", 1)
            folders.setdefault(folder, {})[rest] = text
    rows |= {f"{name}/": b"40000 " + name.encode() + b"\0" + tree_hash(inner) for name, inner in folders.items()}
    return object_id("tree", b"".join(rows[name] for name in sorted(rows)))


def publish(folder: Path, files: Files) -> str:
    tree = tree_hash(files).hex()
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / tree, "w:gz", compresslevel=1) as tarball:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(text)
            tarball.addfile(member, io.BytesIO(text.encode()))
    return tree


def work(rounds: int) -> str:
    """Julia that keeps a core busy: a chain of multiplications that no compiler can shorten."""
    return f"(() -> foldl((x, _) -> x * 0x5851f42d4c957f2d + (x >> 7), 1:{rounds}; init = time_ns()))()"


def listing(package: Package, trees: dict[str, str]) -> Files:
    versions = "".join(f'["{version}"]\ngit-tree-sha1 = "{tree}"\n\n' for version, tree in trees.items())
    return {
        f"{package.name}/Package.toml": f'name = "{package.name}"\nuuid = "{identity(package.name)}"\n',
        f"{package.name}/Versions.toml": versions,
        f"{package.name}/Deps.toml": "[1]\n"
        + "".join(f'{need.name} = "{identity(need.name)}"\n' for need in package.needs),
        f"{package.name}/Compat.toml": '[1]\njulia = "1"\n' + "".join(f'{need.name} = "1"\n' for need in package.needs),
    }


def serve(server: Path, packages: list[Package], precompile_rounds: int, test_rounds: int, size: int) -> None:
    """Writes a Pkg server for `packages`, whose registry is padded to `size` packages."""
    registry: Files = {}
    for package in packages:
        name = package.name
        project = f'name = "{name}"\nuuid = "{identity(name)}"\nversion = "1.0.0"\n[deps]\n'
        imports = "".join(f"using {need.name}\n" for need in package.needs)
        files = {
            "Project.toml": project + "".join(f'{need.name} = "{identity(need.name)}"\n' for need in package.needs),
            f"src/{name}.jl": f"module {name}\n{imports}const TABLE = {work(precompile_rounds)}\nend\n",
            "test/runtests.jl": f"using {name}\nprintln({name}.TABLE, {work(test_rounds)})\n",
        }
        registry |= listing(package, {"1.0.0": publish(server / "package" / str(identity(name)), files)})
    padding = [Package(f"Padding{number}", tuple(packages[:6]), frozenset()) for number in range(size - len(packages))]
    for package in padding:
        labels = [f"1.{minor}.0" for minor in range(11)]
        registry |= listing(
            package, {label: hashlib.sha1((package.name + label).encode()).hexdigest() for label in labels}
        )
    rows = "".join(
        f'{identity(one.name)} = {{ name = "{one.name}", path = "{one.name}" }}\n' for one in packages + padding
    )
    registry["Registry.toml"] = f'name = "General"\nuuid = "{GENERAL_UUID}"\n[packages]\n{rows}'
    tree = publish(server / "registry" / GENERAL_UUID, registry)
    (server / "registries").write_text(f"/registry/{GENERAL_UUID}/{tree}\n")
