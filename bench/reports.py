"""Renders a run of 12,000 packages with 3,000 failures in every format, and uses its HTML in Chromium."""

import argparse
import json
import shutil
import subprocess
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PACKAGES = 12_000
FAILURES = [
    ("crash", "segfault"),
    ("fail", "test-failures"),
    ("fail", "load"),
    ("killed", "time-limit"),
    ("fail", "link"),
]
FORMATS = ["terminal", "markdown", "comment", "json", "junit", "html", "badges"]
MARKUP = "<img src=x onerror=alert(1)></script> | `` **@everyone** \x1b[31m"


def generate(run: Path) -> None:
    """Every fourth package regresses. Half of those share 25 causes, and the others have one each."""
    (run / "logs").mkdir(parents=True)
    rows, changes = [], []
    for number in range(PACKAGES):
        for variant in ["release", "assertions"]:
            name, log = f"Package{number}", f"logs/{variant}-{number}.log"
            row: dict[str, object] = {"package": name, "version": "1.0.0", "variant": variant, "status": "pass"}
            text = "Test Summary: | Pass  Total\n" * 50
            if variant == "assertions" and number % 4 == 0:
                cause = number % 200 if number % 8 == 0 else 200 + number
                (status, reason), signature = FAILURES[cause % len(FAILURES)], f"Error {cause}: {MARKUP}"
                failure = {"reason": reason, "signature": signature, "evidence": [signature] * 4}
                row |= {"status": status, **failure}
                rates = {"baseline": {"seen": 0, "runs": 5}, "candidate": {"seen": 5, "runs": 5}}
                new = {**failure, **rates, "tests": [f"sums {MARKUP}"], "confirmed": True, "log": log}
                change = {"subject": name, "variant": variant, "kind": "status", "verdict": "regressed"}
                changes.append({**change, "failures": [new]})
                text += signature
            (run / log).write_text(text)
            rows.append(row | {"log": log})
    variants = [
        {"name": "release", "version": "1.12.5"},
        {"name": "assertions", "version": "1.12.5", "assertions": ["llvm"]},
    ]
    results = {"format": 1, "complete": True, "config": "pkgeval.toml", "variants": variants}
    results |= {"started": "2026-01-01T00:00:00Z"}
    (run / "results.json").write_text(json.dumps(results | {"results": rows, "changes": changes}))


def browse(folder: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        surprises: list[object] = []
        page.on("dialog", lambda dialog: surprises.append(dialog))
        page.on("pageerror", lambda error: surprises.append(error))
        started = time.monotonic()
        page.goto((folder / "report.html").as_uri())
        expect(page.locator("#count")).to_have_text(f"{PACKAGES} of {PACKAGES}")
        print(f"Chromium opens it in {time.monotonic() - started:.2f} s")
        page.screenshot(path=folder / "top.png")

        cause = page.locator("#causes details").first
        cause.locator("summary").click()
        expect(cause.locator("pre").first).to_contain_text("sums <img src=x")
        cause.get_by_role("button").click()
        expect(page.locator("#count")).to_have_text(f"{PACKAGES // 200} of {PACKAGES}")
        page.fill("#search", "")
        page.select_option("#status", "killed")
        expect(page.locator("#count")).to_have_text(f"{PACKAGES // 4 // len(FAILURES)} of {PACKAGES}")
        page.select_option("#status", "")

        page.select_option("#change", "regressed")
        expect(page.locator("#count")).to_have_text(f"{PACKAGES // 4} of {PACKAGES}")
        started = time.monotonic()
        page.fill("#search", "error 16:")
        expect(page.locator("#count")).to_have_text(f"{PACKAGES // 200} of {PACKAGES}")
        print(f"A search takes {time.monotonic() - started:.2f} s")
        page.locator("#matrix-section").evaluate("section => section.scrollIntoView()")
        page.screenshot(path=folder / "matrix.png")

        page.locator("#matrix button:not(.pass)").first.click()
        expect(page.locator("#log pre")).to_contain_text(MARKUP.split("\x1b")[0])
        page.screenshot(path=folder / "log.png")
        if surprises or page.locator("img").count():
            raise SystemExit(f"a package's text did not stay text: {surprises}")
        print(f"The screenshots are in {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `reports` is emptied first")
    parser.add_argument("--only-html", action="store_true", help="for a check of the page, with any build")
    options = parser.parse_args()
    folder = options.folder.resolve() / "reports"
    shutil.rmtree(folder, ignore_errors=True)
    generate(folder)
    for form in ["html"] if options.only_html else FORMATS:
        out, started = folder / f"report.{form}", time.monotonic()
        if subprocess.call([options.pkgeval, "report", folder, "--format", form, "--out", out]) != 1:
            raise SystemExit(f"{form} was not rendered")
        seconds = time.monotonic() - started
        size = sum(file.stat().st_size for file in [out, *out.rglob("*")] if file.is_file())
        print(f"{form:<10}{seconds:6.2f} s{size / 1000:9.0f} KB", flush=True)
    browse(folder)


if __name__ == "__main__":
    main()
