// @ts-check
// Shows the run in `#data`. All of it is a stranger's text, so it only ever becomes text nodes.
import { byId, fill, make, tableRow } from "./elements.js";

/**
 * @typedef {{status: string, state: string, verdicts: string[], signature: ?string, blame: ?string,
 *   causes: ?string, history: ?string, log: ?string}} Cell
 * @typedef {{name: string, version: ?string, cells: Array<?Cell>}} Row
 * @typedef {{root: string, variant: string, reason: string, signature: string, evidence: string, facts: string,
 *   tests: string, command: string, count: number}} Cause
 * @typedef {{name: string, version: string, commit: ?string, assertions: string}} Variant
 * @typedef {{verdict: string, blindSpots: string[], started: string, variants: Variant[], causes: Cause[],
 *   errors: string[][], changes: string[][], picture: ?string, rows: Row[], logs: Record<string, string>}} Run
 */

const STATUSES = ["pass", "crash", "fail", "killed", "blocked", "skip", "error"];
const VERDICTS = ["regressed", "improved", "flaky", "changed"];

/** @type {Run} */
const run = JSON.parse(byId("data").textContent ?? "");
const [search, status, change] = ["search", "status", "change"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));

/**
 * @param {Array<[string, string, number]>} parts Each has a status, a label and a size.
 * @param {number} share Of the full width.
 */
function bar(parts, share) {
  const spans = parts.map(([className, label, size]) => {
    const span = make("span", [label], { className });
    span.style.flex = `${size} 0 0`;
    return span;
  });
  const whole = make("div", spans, { className: "bar" });
  whole.style.cssText = share < 1 ? `width: ${100 * share}%; min-width: 0` : "";
  return whole;
}

function showVariants() {
  const rows = run.variants.map((variant, place) => {
    const counts = STATUSES.map((name) => run.rows.filter((row) => row.cells[place]?.status === name).length);
    /** @type {Array<[string, string, number]>} */
    const parts = STATUSES.map((name, index) => [name, `${counts[index]} ${name}`, counts[index]]);
    const results = bar(parts.filter(([, , count]) => count > 0), 1);
    return tableRow([variant.name, variant.version, variant.commit, variant.assertions, results]);
  });
  byId("variants").append(tableRow(["Variant", "Version", "Commit", "Assertions", "Results"], "th"), ...rows);
}

function showCharts() {
  /** @type {Map<string, [string, number]>} */
  const reasons = new Map();
  for (const cell of run.rows.map((row) => row.cells.at(-1))) {
    if (cell?.signature) reasons.set(cell.state, [cell.status, (reasons.get(cell.state)?.[1] ?? 0) + 1]);
  }
  const commonest = [...reasons].sort((a, b) => b[1][1] - a[1][1]).slice(0, 10);
  for (const [state, [name, count]] of commonest) {
    byId("reasons").append(tableRow([state, bar([[name, String(count), 1]], count / commonest[0][1][1])]));
  }
  if (run.picture) {
    const src = `data:image/svg+xml,${encodeURIComponent(run.picture)}`;
    byId("charts").append(make("img", [], { src, alt: "The packages' ratios against the baseline" }));
  }
  byId("charts").hidden = !run.picture && commonest.length === 0;
}

/** @param {Cause} cause */
function causeElement(cause) {
  const list = () => {
    [search.value, status.value, change.value] = [cause.signature, "", ""];
    showMatrix();
    byId("matrix-section").scrollIntoView();
  };
  const title = make("b", [`${cause.root}: ${cause.reason} on ${cause.variant}`]);
  return make("details", [
    make("summary", [title, ` (${cause.count}) `, make("code", [cause.signature])]),
    make("p", [cause.facts, " ", make("button", ["List its packages"], { onclick: list })]),
    cause.tests ? make("pre", [`Tests that now fail:\n${cause.tests}`]) : null,
    cause.evidence ? make("pre", [cause.evidence]) : null,
    make("pre", [cause.command]),
  ], { open: run.causes.length <= 3 });
}

/**
 * @param {string} title
 * @param {Cell} cell
 */
function showLog(title, cell) {
  const facts = [cell.state, ...cell.verdicts, cell.blame && `blame: ${cell.blame}`, cell.history];
  const log = cell.log && Object.hasOwn(run.logs, cell.log) ? make("pre", [run.logs[cell.log]]) : null;
  const href = `./${cell.log?.split("/").map(encodeURIComponent).join("/")}`;
  const file = cell.log ? make("a", ["The whole log, if this page lies in the run's folder"], { href }) : "There is no log.";
  const body = [make("h2", [title]), make("p", [facts.filter(Boolean).join(" · ")]), make("code", [cell.signature])];
  byId("log-body").replaceChildren(...body, make("div", [log, make("p", [file])]));
  /** @type {HTMLDialogElement} */ (byId("log")).showModal();
  log?.scrollTo(0, log.scrollHeight);
}

/** @param {Row} row */
function matrixRow(row) {
  const cells = row.cells.map((cell, place) =>
    cell && make("span", [
      make("button", [cell.state], {
        className: cell.status,
        onclick: () => showLog(`${row.name} on ${run.variants[place].name}`, cell),
      }),
      make("b", [cell.verdicts.join(", ")]),
    ])
  );
  return tableRow([make("span", [row.name, " ", make("small", [row.version])]), ...cells]);
}

/** Regressions first, each row with the text that a search looks through. */
const searchable = run.rows.map((row) => {
  const cells = row.cells.filter((cell) => cell !== null);
  const verdicts = cells.flatMap((cell) => cell.verdicts.map((verdict) => verdict.split(" ")[0]));
  const text = [row.name, ...cells.flatMap((cell) => [cell.state, cell.signature, cell.causes, cell.blame])].join("\n").toLowerCase();
  return { row, cells, verdicts, text, rank: Math.min(VERDICTS.length, ...verdicts.map((one) => VERDICTS.indexOf(one))) };
}).sort((a, b) => a.rank - b.rank);

function showMatrix() {
  const wanted = search.value.trim().toLowerCase();
  const found = searchable.filter(({ cells, verdicts, text }) =>
    text.includes(wanted) &&
    (!status.value || cells.some((cell) => cell.status === status.value)) &&
    (!change.value || verdicts.includes(change.value))
  );
  byId("count").textContent = `${found.length} of ${searchable.length}`;
  fill(byId("matrix"), found, ({ row }) => matrixRow(row), 100);
}

byId("started").textContent = `pkgeval report of ${run.started}`;
byId("verdict").textContent = run.verdict;
byId("blind-spots").textContent = run.blindSpots.join(" ");
showVariants();
byId("errors-section").hidden = run.errors.length === 0;
fill(byId("errors"), run.errors, (cells) => tableRow(cells), 25);
byId("causes-section").hidden = run.causes.length === 0;
fill(byId("causes"), run.causes, causeElement, 10);
byId("changes-section").hidden = run.changes.length === 0;
fill(byId("changes"), run.changes, (cells) => tableRow(cells), 25);
showCharts();
status.append(...STATUSES.map((name) => make("option", [name])));
change.append(...VERDICTS.map((name) => make("option", [name])));
byId("matrix-head").append(tableRow(["Name", ...run.variants.map((variant) => variant.name)], "th"));
for (const control of [search, status, change]) control.addEventListener("input", showMatrix);
showMatrix();
