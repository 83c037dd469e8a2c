// The list of changes and runs, and the filters that all views share.

/** @param {Item} item */
const runOf = (item) => (typeof item === "number" ? item : item.run);
/** @param {number} run @returns {Item} */
const itemOf = (run) => versions.byRun.get(run) ?? run;
/** @param {Item} item */
const unitOfItem = (item) => (typeof item === "number" ? unitOf(item) : item.unit);
/** @param {string} text */
const holdsQuery = (text) => text.toLowerCase().includes(state.query.trim().toLowerCase());
/** @param {Unit} unit */
const isCalledQuery = (unit) => holdsQuery(unit.name) || holdsQuery(unit.title);
/** @param {Unit} unit */
const isInFilter = (unit) => (state.unit === null || unit.name === state.unit) && (state.side === "" || unit.side === +state.side);
/** "A: " or "B: " if two pipelines are compared. @param {Unit} unit */
const tagOf = (unit) => (data.comparison ? `${"AB"[unit.side]}: ` : "");
/** @param {string} name */
const titleOfUnit = (name) => journal.units.find((unit) => unit.name === name)?.title ?? name;

/** @param {Item} item */
function titleOf(item) {
  if (typeof item === "number" || item.run >= 0) return passOf(runOf(item)).name;
  if (item.why === "children") return "nested passes";
  return item.why === "assembly" ? "assembly" : item.previous ? "other passes" : "input";
}

/** @param {Entry} entry */
const versionName = (entry) => tagOf(entry.unit) + (entry.run >= 0 || entry.previous ? `after ${titleOf(entry)}` : titleOf(entry));

/** Whether the entry is a change: not a unit's first text, its assembly or a mere note. @param {Entry} entry */
function isChange(entry) {
  if (!entry.offset) return entry.why === "missed" || entry.why === "removed";
  return entry.previous !== undefined || (entry.run >= 0 && passOf(entry.run).role === "transform");
}

/** Where an item stands among the events. @param {Item} item */
function timeOf(item) {
  if (typeof item === "number") return journal.runs[state.all ? "start" : "end"][item];
  if (state.all && versions.byRun.get(item.run) === item) return journal.runs.start[item.run];
  return item.at - (item.run >= 0 || item.why === "assembly" ? 0.5 : 1.5);
}

/** Every change, from which all counts of changes are taken. A run is one if its unit has no text. */
const allChanges = once(() => {
  const { outcome, unit } = journal.runs;
  const hasText = journal.units.map(({ entries }) => entries.some((entry) => entry.offset) && !entries.some((entry) => entry.why === "too large"));
  const lacksText = (/** @type {number} */ run) => outcome[run] === CHANGED && !hasText[unit[run]] && passOf(run).role !== "pipeline" && !versions.byRun.has(run);
  return new Set([...versions.entries.filter(isChange), ...where(journal.runCount, lacksText)]);
});

/** A test of a run by the chosen unit, and by whether the name of its pass or unit holds the query. */
function runFilter() {
  const { runs, passes, units } = journal;
  const [byPass, byUnit, inFilter] = [passes.map((pass) => holdsQuery(pass.name)), units.map(isCalledQuery), units.map(isInFilter)];
  return (/** @type {number} */ run) => inFilter[runs.unit[run]] && (byPass[runs.pass[run]] || byUnit[runs.unit[run]]);
}

/** The items behind the table's row that the user has opened, if there is one. */
function chosenSubset() {
  const [id, key] = state.subset.split(":");
  return Object.hasOwn(TABLES, id) ? TABLES[id].members?.(Number(key)) : undefined;
}

/** @returns {Item[]} */
function listItems() {
  const [isWanted, subset] = [runFilter(), chosenSubset()];
  const isNamed = (/** @type {Item} */ item) => holdsQuery(titleOf(item)) || isCalledQuery(unitOfItem(item));
  if (subset) return subset.items.filter((item) => isInFilter(unitOfItem(item)) && isNamed(item));
  const query = state.query.trim().toLowerCase();
  const [byText, byLine] = [query ? versions.touchingText(query) : null, state.line ? touchingLine(state.line) : null];
  // Among all units, the first version of each would bury the changes.
  const showsFirst = state.unit !== null || byText || byLine;
  const entries = versions.entries.filter((entry) =>
    isInFilter(entry.unit) && (isChange(entry) || (entry.offset && showsFirst)) &&
    (!byText || byText.has(entry) || isNamed(entry)) && (!byLine || (byLine.has(entry) && !entry.unit.isParent)));
  const listed = new Uint8Array(journal.runCount);
  for (const entry of entries) if (versions.byRun.get(entry.run) === entry) listed[entry.run] = 1;
  const changes = allChanges();
  const isNotable = (/** @type {number} */ run) => state.all || wentWrong(run) || (journal.runs.outcome[run] === CHANGED && changes.has(run));
  const runs = byLine ? [] : where(journal.runCount, (run) => !listed[run] && isNotable(run) && isWanted(run)).map(itemOf);
  return runs.length ? runs.concat(entries).sort((a, b) => timeOf(a) - timeOf(b)) : entries;
}

/** Whether the list is one of runs, with their times, and not one of changes. */
const listsRuns = () => (state.subset ? !state.subset.startsWith("growth:") : state.all);

/** Says how many items are listed, and which filters can be dropped. @param {Item[]} items */
function showCount(items) {
  const isRun = (/** @type {Item} */ item) => itemOf(runOf(item)) === item && journal.runs.outcome[runOf(item)] !== SKIP;
  const skips = items.filter((item) => journal.runs.outcome[runOf(item)] === SKIP).length;
  $("count").textContent = listsRuns()
    ? plural(items.filter(isRun).length, "run") + (skips ? `, ${plural(skips, "skip")}` : "")
    : plural(items.filter((item) => state.subset || allChanges().has(item)).length, "change");
  /** @param {string} text @param {Partial<State>} without */
  const chip = (text, without) => el("button", { title: `${text}\nClick to drop this filter.`, onclick: () => update(without) }, `✕ ${text}`);
  const subset = chosenSubset();
  fill($("chips"), subset && chip(subset.title, { subset: "" }), state.line && chip(`${placeOf(state.line)}  ${sourceLines.get(state.line)?.trim() ?? ""}`, { line: "" }));
}

/** Says which filters leave a view empty, or else gives `otherwise`. @param {string} otherwise @returns {Child} */
function whyEmpty(otherwise) {
  const filters = [
    state.query.trim() && `the search for “${state.query.trim()}”`,
    state.unit !== null && `the unit ${titleOfUnit(state.unit)}`,
    state.side && `the pipeline ${"AB"[+state.side]}`,
    state.tab === "changes" && state.line && `the line ${placeOf(state.line)}`,
    state.tab === "changes" && state.subset && "the row that was opened",
  ].filter(Boolean);
  if (!filters.length) return otherwise;
  const clear = () => update({ query: "", unit: null, find: "", side: "", line: "", subset: "" });
  return [`Nothing here matches ${filters.join(" and ")}. `, link("Show everything", clear)];
}

/** @param {Tally} tally @returns {Child} */
function tallyText({ added, removed }) {
  return [added > 0 && el("span", "plus", `+${added}`), " ", removed > 0 && el("span", "minus", `−${removed}`), !added && !removed && el("span", "dim", "same")];
}

/** What a row says that its item did. @param {Item} item @returns {Child} */
function effectOf(item) {
  if (typeof item === "number" || wentWrong(item.run)) return outcomeOf(runOf(item));
  if (state.subset && !listsRuns()) return signed(item.growth);
  if (!item.offset) return item.why === "removed" ? "deleted" : "no text";
  return item.previous ? tallyText(tally(item)) : plural(versions.text(item).shapes.length, "line");
}

/** @param {Item} item */
function stepRow(item) {
  const [run, unit] = [runOf(item), unitOfItem(item)];
  const isQuiet = typeof item === "number" ? journal.runs.outcome[run] !== CHANGED : !isChange(item);
  const indent = state.all && !state.subset && run >= 0 ? " ".repeat(Math.min(6, journal.runs.depth[run])) : "";
  const isTimed = listsRuns() && itemOf(run) === item && journal.runs.outcome[run] !== SKIP;
  // The runs of one pass differ in their units, which then need the room.
  const showsPass = !state.subset.startsWith("passes:") || state.unit !== null;
  return el("div", { class: item === state.base ? "base" : "", title: `${titleOf(item)} on ${unit.title}` },
    el("span", `first ${wentWrong(run) ? "bad" : isQuiet ? "dim" : ""}`, tagOf(unit) + indent + (showsPass ? titleOf(item) : unit.title)),
    state.unit === null && showsPass && el("span", "dim", unit.title),
    el("span", `end ${wentWrong(run) ? "bad" : "dim"}`, effectOf(item)),
    listsRuns() && el("span", "time", isTimed && duration(journal.runs.cpu[run])));
}

/** The state that shows `item`, without whatever filter would hide it. @param {Item} item @returns {Partial<State>} */
function showing(item) {
  if (steps.items.includes(item)) return { tab: "changes", item, base: null };
  const own = unitOfItem(item);
  const isFirst = typeof item !== "number" && !isChange(item);
  const unit = isInFilter(own) && !isFirst ? state.unit : own.name;
  return { tab: "changes", item, base: null, unit, find: "", side: "", query: "", subset: "", line: "", all: state.all || typeof item === "number" };
}

/** @param {Item} item */
function choose(item) {
  update(showing(item));
}
