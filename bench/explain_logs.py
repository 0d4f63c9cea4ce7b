"""Runs `pkgeval explain` on a folder of logs, and compares it with the folder's labels.tsv if it has one."""

import argparse
import csv
import json
import subprocess
from collections import Counter
from pathlib import Path

# PkgEval.jl's names for what pkgeval calls otherwise.
SYNONYMS = {
    "inactivity": "idle",
    "untestable": "no-tests",
    "unsatisfiable": "unresolvable",
    "unreachable": "illegal-instruction",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    options = parser.parse_args()
    lines = subprocess.check_output([options.pkgeval, "explain", "--json", options.folder], text=True).split("\n")[:-1]
    ours = {Path(row["file"]).name: row for row in map(json.loads, lines)}
    print(f"{len(ours)} logs:", dict(Counter(row["reason"] or row["status"] for row in ours.values()).most_common()))
    if not (options.folder / "labels.tsv").exists():
        return

    with (options.folder / "labels.tsv").open(encoding="utf-8-sig") as file:
        labels = list(csv.DictReader(file, delimiter="\t"))
    failed = [ours[label["file"]] for label in labels if label["published_status"] in ("fail", "kill", "crash")]
    named = sum(row["reason"] not in (None, "unknown") for row in failed)
    print(f"{named} of {len(failed)} published failures have a reason other than `unknown`. Disagreements:")
    for label in labels:
        row, theirs = ours[label["file"]], label["published_reason"] or label["published_status"]
        expected = SYNONYMS.get(theirs, theirs.replace("_", "-"))
        if label["published_status"] == "ok":
            expected = "pass"
        if expected not in ("unknown", row["reason"] or row["status"]):
            print(f"{expected}\t{row['reason'] or row['status']}\t{label['file']}\t{row['signature']}")


if __name__ == "__main__":
    main()
