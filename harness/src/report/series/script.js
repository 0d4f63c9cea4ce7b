// @ts-check
// Shows the series in `#data`. All of it is a stranger's text, so it only ever becomes text nodes.
import { byId, fill, make, tableRow } from "../html/elements.js";

/**
 * A run, and a state, is named by its place in `runs` or `states`.
 * @typedef {{started: string, headline: string, revisions: Array<?string>}} Run
 * @typedef {{date: string, opened: number, closed: number, open: number}} Day
 * @typedef {{variant: string, signature: string, root: string, reason: string, opened: number, closed: ?number,
 *   packages: Array<[name: string, broke: number, fixed: ?number]>}} Cause
 * @typedef {{status: string, reason: ?string, flaky: boolean}} State
 * @typedef {[lastTested: number, changes: Array<[run: number, state: number, version: ?string]>]} History
 * @typedef {{name: string, headline: string, variants: string[], runs: Run[], days: Day[], causes: Cause[],
 *   states: State[], packages: Array<[name: string, histories: Array<?History>]>}} Series
 */

/** @type {Series} */
const series = JSON.parse(byId("data").textContent ?? "");
const { runs, variants } = series;
const packages = new Map(series.packages);
const [causeSearch, causeState, search, show] = ["cause-search", "cause-state", "search", "show"].map((id) =>
  /** @type {HTMLInputElement} */ (byId(id))
);

const states = series.states.map(({ status, reason, flaky }) => ({
  colour: flaky ? "flaky" : status,
  text: `${status}${reason ? ` (${reason})` : ""}${flaky ? ", flaky" : ""}`,
}));

/** @param {number} run */
function dateOf(run) {
  return runs[run].started.slice(0, 10);
}

/**
 * The run's day, and the variant's compiler then.
 * @param {number} run
 * @param {string} variant
 */
function moment(run, variant) {
  return `${dateOf(run)}, at ${runs[run].revisions[variants.indexOf(variant)]}`;
}

/**
 * Adds a shape or a text to the chart.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text] For a shape, it is what a pointer shows.
 */
function draw(tag, attributes, text = "") {
  const chart = byId("chart");
  const [element, title] = [tag, "title"].map((name) => document.createElementNS(chart.namespaceURI, name));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  title.append(text);
  element.append(tag === "text" ? text : title);
  chart.append(element);
}

/** The open causes stand above the axis with the new ones in front of them, and the closed ones hang below it. */
function showChart() {
  const { days } = series;
  const dayNumber = (/** @type {Day} */ day) => (Date.parse(day.date) - Date.parse(days[0].date)) / 86_400_000;
  const last = days[days.length - 1];
  const [left, top, height] = [40, 10, 195];
  const width = Math.min(60, (1000 - left) / (dayNumber(last) + 1));
  const above = Math.max(1, ...days.flatMap((day) => [day.open, day.opened]));
  const below = Math.max(0, ...days.map((day) => day.closed));
  const unit = height / (above + below);
  const axis = top + above * unit;
  for (const day of days) {
    const text = `${day.date}: ${day.opened} opened, ${day.closed} closed, ${day.open} still open`;
    const column = { x: left + dayNumber(day) * width, width: width > 6 ? width - 2 : width };
    draw("rect", { ...column, class: "killed", y: axis - day.open * unit, height: day.open * unit }, text);
    draw("rect", { ...column, class: "fail", y: axis - day.opened * unit, height: day.opened * unit }, text);
    draw("rect", { ...column, class: "pass", y: axis, height: day.closed * unit }, text);
  }
  const right = left + (dayNumber(last) + 1) * width;
  draw("line", { x1: left, x2: right, y1: axis, y2: axis });
  for (const count of below * unit > 14 ? [above, 0, -below] : [above, 0]) {
    draw("text", { x: left - 6, y: axis - count * unit + 4, "text-anchor": "end" }, String(Math.abs(count)));
  }
  draw("text", { x: left, y: 225 }, days[0].date);
  if (days.length > 1) draw("text", { x: Math.max(right, left + 170), y: 225, "text-anchor": "end" }, last.date);
}

/** @param {Day} day */
function dayRow({ date, opened, closed, open }) {
  const list = () => {
    [causeSearch.value, causeState.value] = [date, ""];
    showCauses();
    byId("causes-section").scrollIntoView();
  };
  const headlines = runs.filter((run) => run.started.startsWith(date)).map((run) => make("div", [run.headline]));
  const name = opened + closed > 0 ? make("button", [date], { onclick: list }) : date;
  return tableRow([name, String(opened), String(closed), String(open), make("div", headlines)]);
}

/** @param {string} name */
function packageButton(name) {
  return make("button", [name], { onclick: () => showPackage(name) });
}

/** @param {Cause} cause */
function causeTitle({ root, reason, variant, opened, closed, packages, signature }) {
  const state = closed === null ? "open" : "closed";
  const dates = closed === null ? `since ${dateOf(opened)}` : `${dateOf(opened)} to ${dateOf(closed)}`;
  return [
    make("span", [state], { className: `label ${closed === null ? "fail" : "pass"}` }),
    `${dates} `,
    make("b", [`${root}: ${reason} on ${variant}`]),
    ` (${packages.length}) `,
    make("code", [signature]),
  ];
}

/** @param {Cause} cause */
function causeElement(cause) {
  const rows = make("tbody", []);
  fill(rows, cause.packages, ([name, broke, fixed]) => {
    const lastTested = packages.get(name)?.[variants.indexOf(cause.variant)]?.[0] ?? broke;
    const end = fixed === null ? `not yet; last run on ${dateOf(lastTested)}` : moment(fixed, cause.variant);
    return tableRow([packageButton(name), moment(broke, cause.variant), end]);
  }, 10);
  const head = make("thead", [tableRow(["Package", "Broke", "Seen to be fixed"], "th")]);
  return make("details", [make("summary", causeTitle(cause)), make("table", [head, rows])]);
}

const searchableCauses = series.causes.map((cause) => {
  const dates = [cause.opened, cause.closed ?? cause.opened].map(dateOf);
  const words = [cause.signature, cause.reason, cause.root, ...dates, ...cause.packages.map(([name]) => name)];
  return { cause, text: words.join("\n").toLowerCase(), state: cause.closed === null ? "open" : "closed" };
});

function showCauses() {
  const wanted = causeSearch.value.trim().toLowerCase();
  const found = searchableCauses.filter(({ text, state }) => text.includes(wanted) && state.startsWith(causeState.value));
  byId("cause-count").textContent = `${found.length} of ${searchableCauses.length}`;
  fill(byId("causes"), found, ({ cause }) => causeElement(cause), 10);
}

/**
 * The runs from left to right, blank before its first result and after its last. A gradient needs no element for each.
 * @param {History} history
 */
function strip([lastTested, changes]) {
  const at = (/** @type {number} */ run) => `${100 * run / runs.length}%`;
  const stops = changes.map(([run, state], place) =>
    `var(--${states[state].colour}) ${at(run)} ${at(changes[place + 1]?.[0] ?? lastTested + 1)}`
  );
  const last = states[changes[changes.length - 1][1]];
  const element = make("div", [], { className: "strip" });
  element.style.backgroundImage = `linear-gradient(to right, transparent 0 ${at(changes[0][0])}, ${stops}, transparent 0)`;
  return make("div", [element, make("small", [`${last.text} on ${dateOf(lastTested)}`])]);
}

/** @param {string} name */
function showPackage(name) {
  const causes = series.causes.filter((cause) => cause.packages.some(([other]) => other === name));
  const histories = (packages.get(name) ?? []).flatMap((history, place) => {
    if (!history) return [];
    const rows = history[1].toReversed().map(([run, state, version]) => {
      const result = make("span", [states[state].text], { className: `label ${states[state].colour}` });
      return tableRow([moment(run, variants[place]), version, result]);
    });
    const table = make("table", [tableRow(["From", "Version", "Result"], "th"), ...rows]);
    return [make("h3", [variants[place]]), strip(history), table];
  });
  byId("package-body").replaceChildren(make("h2", [name]), ...causes.map(causeElement), ...histories);
  /** @type {HTMLDialogElement} */ (byId("package")).showModal();
}

const broken = new Set(
  series.causes.flatMap((cause) => cause.packages.filter(([, , fixed]) => fixed === null).map(([name]) => name)),
);

/** Those with an open cause first, and then those whose result has changed last. */
const searchable = series.packages.map(([name, histories]) => {
  const known = histories.filter((history) => history !== null);
  const lastStates = known.map(([, changes]) => states[changes[changes.length - 1][1]].text);
  const turns = known.flatMap(([, changes]) => changes.filter(([, state], place) => place && state !== changes[place - 1][1]));
  return {
    name,
    histories,
    text: [name, ...lastStates].join("\n").toLowerCase(),
    isBroken: broken.has(name),
    lastChange: Math.max(-1, ...turns.map(([run]) => run)),
    wasFlaky: known.some(([, changes]) => changes.some(([, state]) => series.states[state].flaky)),
    isInLastRun: known.some(([lastTested]) => lastTested === runs.length - 1),
  };
}).sort((a, b) => Number(b.isBroken) - Number(a.isBroken) || b.lastChange - a.lastChange);

/** @type {Record<string, (one: typeof searchable[0]) => boolean>} */
const FILTERS = {
  "With an open cause": (one) => one.isBroken,
  "Ever changed": (one) => one.lastChange >= 0,
  "Ever flaky": (one) => one.wasFlaky,
  "Not in the last run": (one) => !one.isInLastRun,
};

function showPackages() {
  const wanted = search.value.trim().toLowerCase();
  const found = searchable.filter((one) => one.text.includes(wanted) && (FILTERS[show.value]?.(one) ?? true));
  // A name such as `JSON` is a part of many others.
  found.sort((a, b) => Number(b.name.toLowerCase() === wanted) - Number(a.name.toLowerCase() === wanted));
  byId("count").textContent = `${found.length} of ${searchable.length}`;
  fill(byId("packages"), found, (one) => tableRow([packageButton(one.name), ...one.histories.map((own) => own && strip(own))]), 50);
}

byId("started").textContent = `pkgeval series ${series.name}, from ${dateOf(0)} to ${dateOf(runs.length - 1)}`;
byId("verdict").textContent = series.headline;
byId("last-run").textContent = `The last run: ${runs[runs.length - 1].headline}`;
showChart();
fill(byId("days"), series.days.toReversed(), dayRow, 7);
const colours = new Set(states.map((state) => state.colour));
byId("legend").append(...[...colours].map((className) => make("span", [className], { className })));
show.append(...Object.keys(FILTERS).map((name) => make("option", [name])));
byId("packages-head").append(tableRow(["Name", ...variants], "th"));
for (const control of [causeSearch, causeState]) control.addEventListener("input", showCauses);
for (const control of [search, show]) control.addEventListener("input", showPackages);
showCauses();
showPackages();
