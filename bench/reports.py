"""Renders a run of 12,000 packages with 3,000 failures in every format, and a series, and uses both in Chromium."""

import argparse
import json
import shutil
import subprocess
import time
from datetime import date, timedelta
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

PACKAGES = 12_000
DAYS = 365
PASS = {"status": "pass"}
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


def generate_series(folder: Path, changes_a_day: int) -> None:
    """A year of runs, of which only the first has all packages.

    Each later one has a cause that breaks three. Most are fixed within nine days, but no run has the third package of
    every 30th again. Of the other packages, `changes_a_day` have a release that fails on both sides, or passes again.
    """
    for day in range(DAYS):
        results: dict[int, tuple[dict[str, str], dict[str, str]]] = {}
        for number in range(PACKAGES) if day == 0 else []:
            results[number] = (PASS, PASS)
        for turn in range(day * changes_a_day, (day + 1) * changes_a_day):
            laps, place = divmod(turn, PACKAGES - 3 * DAYS)
            own = PASS if (laps + place) % 5 else {"status": "fail", "reason": "load", "signature": "old"}
            results[3 * DAYS + place] = (own, own)
        changes = []
        for opened in range(max(1, day - 9), day + 1):
            failure = {"reason": "segfault", "signature": f"Error {opened}: {MARKUP}"}
            rates = {"baseline": {"seen": 0, "runs": 5}, "candidate": {"seen": 5, "runs": 5}}
            is_fixed = day > opened + opened * opened % 9
            for number in range(3 * opened, 3 * opened + (2 if is_fixed and opened % 30 == 0 else 3)):
                results[number] = (PASS, PASS if is_fixed else {"status": "crash", **failure})
                change = {"subject": f"Package{number}", "variant": "nightly", "kind": "status", "verdict": "regressed"}
                changes += [] if is_fixed else [{**change, "failures": [{**failure, **rates, "confirmed": True}]}]
        rows = [
            {"package": f"Package{number}", "version": f"1.{day * (number >= 3 * DAYS)}.0", "variant": variant, **seen}
            for number, sides in results.items()
            for variant, seen in zip(["release", "nightly"], sides, strict=True)
        ]
        variants = [{"name": "release", "version": "1.12.5"}, {"name": "nightly", "version": f"1.14.0-DEV.{day}"}]
        run = {"format": 1, "complete": True, "config": "nightly.toml", "variants": variants}
        run |= {"started": f"{date(2026, 1, 1) + timedelta(day)}T02:00:00Z", "results": rows, "changes": changes}
        (folder / str(day)).mkdir(parents=True)
        (folder / str(day) / "results.json").write_text(json.dumps(run))


def use_report(page: Page, folder: Path) -> None:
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


def use_series(page: Page, folder: Path) -> None:
    started = time.monotonic()
    page.goto((folder / "series.html").as_uri())
    expect(page.locator("#count")).to_have_text(f"{PACKAGES} of {PACKAGES}")
    print(f"Chromium opens the series in {time.monotonic() - started:.2f} s")
    page.screenshot(path=folder / "series.png", full_page=True, clip={"x": 0, "y": 0, "width": 1280, "height": 1600})
    # Twelve causes have a package that was not run again, and two are of the last days.
    expect(page.locator("#verdict")).to_have_text("14 open causes and 350 closed, after 365 runs.")
    expect(page.locator("#days tr").first.locator("td")).to_contain_text(["2026-12-31", "1", "2", "14"])
    expect(page.locator("#chart rect")).to_have_count(3 * DAYS)

    page.select_option("#cause-state", "open")
    page.fill("#cause-search", "2026-01-31")
    expect(page.locator("#cause-count")).to_have_text("1 of 364")
    page.locator("#causes summary").click()
    expect(page.locator("#causes tbody td:last-child")).to_have_text(
        ["2026-02-01, at 1.14.0-DEV.31", "2026-02-01, at 1.14.0-DEV.31", "not yet; last run on 2026-01-31"]
    )

    page.select_option("#show", "With an open cause")
    expect(page.locator("#count")).to_have_text(f"{12 + 2 * 3} of {PACKAGES}")
    page.select_option("#show", "")
    started = time.monotonic()
    page.fill("#search", "package90")
    expect(page.locator("#count")).to_have_text(f"111 of {PACKAGES}")
    print(f"A search in it takes {time.monotonic() - started:.2f} s")
    page.locator("#packages button").first.click()
    expect(page.locator("#package code")).to_contain_text(f"Error 30: {MARKUP}".split("\x1b")[0])
    expect(page.locator("#package td .label")).to_have_text(["pass", "crash (segfault)", "pass", "pass"])
    page.screenshot(path=folder / "package.png")


def browse(folder: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        surprises: list[object] = []
        page.on("dialog", lambda dialog: surprises.append(dialog))
        page.on("pageerror", lambda error: surprises.append(error))
        for use in [use_report, use_series]:
            use(page, folder)
            if surprises or page.locator("img").count():
                raise SystemExit(f"a package's text did not stay text: {surprises}")
        print(f"The screenshots are in {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pkgeval", type=Path, default=Path("target/release/pkgeval"))
    parser.add_argument("--folder", type=Path, default=Path("target/bench"), help="its `reports` is emptied first")
    parser.add_argument("--only-html", action="store_true", help="for a check of the pages, with any build")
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
    generate_series(folder / "series", changes_a_day=10 if options.only_html else 300)
    out, started = folder / "series.html", time.monotonic()
    subprocess.check_call([options.pkgeval, "history", "report", folder / "series", "--out", out])
    print(f"{'series':<10}{time.monotonic() - started:6.2f} s{out.stat().st_size / 1000:9.0f} KB", flush=True)
    browse(folder)


if __name__ == "__main__":
    main()
