"""Gives `pkgeval explain` mutated copies of real logs, under caps on time and memory, and keeps those that it fails on.

One seed and one folder always give the same logs in the same order. The exit code is 1 if anything was found.
"""

import argparse
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

BATCH = 500
# A batch needs a few seconds and less than 100 MB, even in a debug build. The caps only have to stop a runaway.
CPU_SECONDS = 120
MEMORY_BYTES = 1 << 30
LONGEST_LOG = 1500
SIGNATURE_LENGTH = 200
EVIDENCE_LINES = 12

# The lines that a classifier acts on. Most of a log is lists of packages and stack frames.
TELLING = re.compile(rb"(?i)error|fail|signal|assert|panic|test|caused by|pkgeval|stacktrace|abort|warning")
UNFIT = re.compile("##\\[|(?:^|\\s)::error(?:::|\\s)|[\x00-\x08\x0a-\x1f\u202a-\u202e\u2066-\u2069]")
NUMBERS = [b"0", b"1", b"9", b"-1", b"137", b"4294967296", b"18446744073709551615", b"9" * 40]
MARGINS = ["  ", "│ ", "│  ", "      From worker 2:\t", "ERROR: ", "  nested task error: ", "[INFO] [stderr] "]
OBEYED = ["\x1b[91m", "\r", "\0", "\u202e", "##[error]", "::error::", "é" * 3000]

Lines = list[bytes]


class Mutator:
    def __init__(self, logs: list[Lines], seed: int) -> None:
        self.logs = logs
        self.random = random.Random(seed)
        self.mutations: list[Callable[[Lines, int], None]] = [
            self.splice,
            self.splice,
            self.swap_message,
            self.swap_message,
            self.delete,
            self.duplicate,
            self.move,
            self.shuffle,
            self.indent,
            self.renumber,
            self.damage,
            self.insert_text,
        ]

    def log(self) -> bytes:
        lines = list(self.random.choice(self.logs))
        if self.random.random() < 0.5:
            lines = self.excerpt(lines, 60)
        for _ in range(self.random.randint(1, 12)):
            self.random.choice(self.mutations)(lines, self.place(lines))
            lines = lines or [b""]
        return b"\n".join(lines)

    def place(self, lines: Lines) -> int:
        """The index of a line, which is more often than not a telling one."""
        tries = [self.random.randrange(len(lines)) for _ in range(self.random.choice([1, 30, 30]))]
        return next((index for index in tries if TELLING.search(lines[index])), tries[0])

    def length(self) -> int:
        return self.random.choice([1, 1, 2, 3, 5, 10, 40])

    def excerpt(self, lines: Lines, length: int) -> Lines:
        start = self.place(lines)
        return lines[start : start + length]

    def splice(self, lines: Lines, at: int) -> None:
        at += self.random.randrange(3)
        lines[at:at] = self.excerpt(self.random.choice(self.logs), self.length())

    def swap_message(self, lines: Lines, at: int) -> None:
        """Gives an error or a test the message of another."""
        message = self.excerpt(self.random.choice(self.logs), 1)[0].split(b": ", self.random.randrange(3))[-1]
        at = min(at + self.random.randrange(3), len(lines) - 1)
        start = re.match(rb" *(?:[A-Za-z]+: )?", lines[at])
        lines[at] = (start[0] if start else b"") + message

    def delete(self, lines: Lines, at: int) -> None:
        del lines[at : at + self.random.choice([self.length(), self.length(), len(lines)])]

    def duplicate(self, lines: Lines, at: int) -> None:
        lines[at:at] = lines[at : at + self.length()] * self.random.choice([1, 1, 2, 70])

    def move(self, lines: Lines, at: int) -> None:
        end = at + self.length()
        moved, lines[at:end] = lines[at:end], []
        to = self.random.randint(0, len(lines))
        lines[to:to] = moved

    def shuffle(self, lines: Lines, at: int) -> None:
        part = lines[at : at + self.length()]
        lines[at : at + len(part)] = self.random.sample(part, len(part))

    def indent(self, lines: Lines, at: int) -> None:
        margin, end = self.random.choice(MARGINS).encode(), at + self.length()
        lines[at:end] = [margin + line for line in lines[at:end]]

    def renumber(self, lines: Lines, at: int) -> None:
        lines[at] = re.sub(rb"[0-9]+", lambda _: self.random.choice(NUMBERS), lines[at])

    def damage(self, lines: Lines, at: int) -> None:
        start = self.random.randint(0, len(lines[at]))
        rest = lines[at][start + self.random.choice([0, 1, 5, 5000]) :]
        lines[at] = lines[at][:start] + self.random.randbytes(self.random.randrange(4)) + rest

    def insert_text(self, lines: Lines, at: int) -> None:
        start = self.random.randint(0, len(lines[at]))
        lines[at] = lines[at][:start] + self.random.choice(OBEYED).encode() + lines[at][start:]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))


def faults(pkgeval: Path, files: list[Path], seen: Counter[str]) -> dict[Path, str]:
    """The logs among `files` that get no answer or a malformed one. `seen` counts the other answers."""
    # Each further thread reserves address space, which the cap counts.
    environment = {"RAYON_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    command: list[str | Path] = [pkgeval, "explain", "--json", *files]
    done = subprocess.run(command, capture_output=True, env=environment, preexec_fn=cap, check=False)
    if done.returncode not in (0, 2, 3):
        if len(files) == 1:
            return {files[0]: f"pkgeval ended with {done.returncode}: {done.stderr[-200:]!r}"}
        half = len(files) // 2
        return faults(pkgeval, files[:half], seen) | faults(pkgeval, files[half:], seen)

    rows = {Path(row["file"]): row for row in map(json.loads, done.stdout.split(b"\n")[:-1])}
    found = {}
    for file in files:
        row = rows.get(file)
        if row is None and f"cannot read `{file}`".encode() in done.stderr:
            seen["refused"] += 1
        elif row is None or row["status"] == "error":
            found[file] = "no answer, or a panic"
        elif row["status"] in ("fail", "crash", "killed") and not row["signature"]:
            found[file] = "a failure without a signature"
        elif len((row["signature"] or "").replace("## ", "##").replace(": :", "::")) > SIGNATURE_LENGTH:
            found[file] = "too long a signature"
        elif len(row["evidence"]) > EVIDENCE_LINES:
            found[file] = "too much evidence"
        elif any(UNFIT.search(text) for text in [row["signature"] or "", *row["evidence"]]):
            found[file] = "text that a terminal or a CI service would obey"
        else:
            seen[row["reason"] or row["status"]] += 1
    return found


def shortened(lines: Lines) -> Lines:
    return lines if len(lines) <= LONGEST_LOG else lines[: LONGEST_LOG // 3] + lines[-2 * LONGEST_LOG // 3 :]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="searched for `.log` files")
    parser.add_argument("--pkgeval", type=Path, default=Path("target/debug/pkgeval"))
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("target/fuzz-logs"), help="where findings are kept")
    options = parser.parse_args()
    sources = sorted(file for folder in options.folders for file in folder.rglob("*.log"))
    if not sources:
        parser.error("there is no `.log` file in these folders")
    mutator = Mutator([shortened(file.read_bytes().split(b"\n")) for file in sources], options.seed)

    seen: Counter[str] = Counter()
    tried, findings = 0, 0
    deadline = time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{index}.log") for index in range(BATCH)]
        while time.monotonic() < deadline:
            for file in files:
                file.write_bytes(mutator.log())
            for file, fault in faults(options.pkgeval, files, seen).items():
                options.out.mkdir(parents=True, exist_ok=True)
                kept = options.out / f"{options.seed}-{tried + int(file.stem)}.log"
                kept.write_bytes(file.read_bytes())
                print(f"{kept}: {fault}", flush=True)
                findings += 1
            tried += BATCH
    print(f"{tried} logs from {len(sources)}, {findings} findings. Answers:", dict(seen.most_common()))
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
