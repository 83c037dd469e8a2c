// The state of the page, and the parts that all views share.

/** @type {Data} */
const data = JSON.parse($("data").textContent ?? "");
const SWITCHES = /** @type {const} */ (["all", "whole", "unified", "exact", "blame", "timed", "bare"]);

/** It is empty until the address is read, so that all of it then counts as changed. */
const state = /** @type {State} */ ({});
/** @type {ReturnType<typeof readJournal>} */
let journal;
/** @type {Versions} */
let versions;
/** @type {List<Item>} */
let steps;
/** @type {Timeline} */
let timeline;

/** The title of each tab that this report has. @returns {Record<string, string>} */
function tabs() {
  return {
    ...(data.comparison && { compare: "Compare" }),
    changes: "Changes",
    ...(data.versions.sources.paths.length > 0 && { source: "Source" }),
    timeline: "Timeline",
    graph: "Graph",
    passes: "Passes",
    ...(data.journal.remarks.length > 0 && { remarks: "Remarks" }),
    size: "Size",
    recomputed: "Recomputed",
    wasted: "Wasted work",
  };
}

/**
 * Changes the state, and draws again what depends on the parts that differ.
 * @param {Partial<State>} next
 * @param {string} gesture See `writeAddress`.
 */
function update(next, gesture = "") {
  const before = { ...state };
  /** @param {(keyof State)[]} keys */
  const differs = (...keys) => keys.some((key) => state[key] !== before[key]);
  Object.assign(state, next);
  if (differs("unit", "side", "timed") && !("zoom" in next)) state.zoom = "";
  hideTip();
  keepingFocus(showFrame);
  if (differs("query") || "query" in next) showText("search", state.query);
  if (differs("unit", "find")) showUnits();

  let { items } = steps;
  if (differs("unit", "side", "query", "all", "subset", "line")) {
    items = listItems();
    showCount(items);
  }
  if (state.item === null || (items !== steps.items && !items.includes(state.item))) {
    const changes = state.subset || state.line ? [] : items.filter((item) => allChanges().has(item));
    // The report has no text of a large module, and the first view should show something.
    const first = changes.find(versionOf) ?? changes[0];
    Object.assign(state, { item: first ?? items[0] ?? null, base: null });
  }
  steps.empty = "Nothing is listed.";
  steps.show(items, state.item);
  if (differs("item", "base", "query", "line", "whole", "unified", "exact", "blame", "bare") || state.item === null) showItem();
  else if (differs("pins")) repaintPins();

  if (differs("unit", "side", "timed")) timeline.build();
  timeline.show(differs("zoom", "unit", "side", "timed"));
  if (state.tab === "graph") keepingFocus(showGraph);
  if (state.tab === "source") showSource();
  if (tablesOf(state.tab).length) keepingFocus(showTables);
  writeAddress(gesture);
}

/** Shows the chosen tab, and sets the controls that only mirror the state. */
function showFrame() {
  fill($("tabs"), choice("tab", Object.entries(tabs()), state.tab, (tab) => update({ tab })));
  fill($("sides"), data.comparison && choice("side", [["", "both"], ["0", "A"], ["1", "B"]], state.side, (side) => update({ side })));
  for (const name of SWITCHES) input(name).checked = state[name];
  for (const tab of ["changes", "source", "graph"]) $(tab).hidden = state.tab !== tab;
  $("tables").hidden = !tablesOf(state.tab).length;
  $("timeline").hidden = state.tab !== "changes" && state.tab !== "timeline";
  $("timeline").className = state.tab === "changes" ? "docked" : "";
}

/** Sets the text of a box, and leaves the caret alone if it is there already. @param {string} id @param {string} text */
function showText(id, text) {
  if (input(id).value !== text) input(id).value = text;
}

/** One row for each name, so that the filter follows a function from one IR to the next. */
const unitRows = once(() => {
  const rows = [...Map.groupBy(journal.units, (unit) => unit.name)].map(([name, units]) => {
    return { name, title: units[0].title, changes: units.reduce((sum, unit) => sum + (changesByUnit().get(unit)?.length ?? 0), 0) };
  });
  return [{ name: /** @type {string | null} */ (null), title: "All units", changes: allChanges().size }, ...rows];
});

const unitList = once(() => new List(
  $("units"),
  (/** @type {ReturnType<typeof unitRows>[0]} */ { name, title, changes }) =>
    el("div", { title: `${title}\n${plural(changes, "change")}` }, el("span", "", name === null ? el("b", "", title) : title), el("span", "end dim", count(changes))),
  (row) => update({ unit: row.name }),
));

/** The units whose names hold `text`. One that is called exactly so comes first. @param {string} text */
function findUnits(text) {
  const wanted = text.trim().replace(/^@/, "").toLowerCase();
  const named = unitRows().slice(1).map((row) => ({ row, names: [row.name ?? "", row.title, row.title.split("(")[0]].map((name) => name.toLowerCase()) }));
  const found = named.filter(({ names }) => names.some((name) => name.includes(wanted)));
  const exact = found.filter(({ names }) => names.includes(wanted));
  return { rows: [...new Set([...exact, ...found])].map(({ row }) => row), isCertain: exact.length > 0 || found.length === 1 };
}

function showUnits() {
  showText("filter", state.find);
  const { rows } = findUnits(state.find);
  $("no-unit").hidden = rows.length > 0;
  unitList().show([unitRows()[0], ...rows], unitRows().find((row) => row.name === state.unit));
}

function showHeader() {
  const { runs, heaps, runCount } = journal;
  const [program, ...words] = data.command;
  const quoted = (/** @type {string} */ word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  document.title = $("command").textContent = [program.split("/").at(-1), ...words.map(quoted)].join(" ");
  $("command").title = `${document.title}\n\n${data.pipeline}`;
  const total = (/** @type {(run: number) => boolean} */ test) => count(where(runCount, test).length);
  const { peak } = liveCurve(where(journal.heapCount, () => true), (heap) => heaps.bytes[heap]);
  const totals = [
    [total((run) => runs.outcome[run] !== SKIP), "runs"],
    [count(allChanges().size), "changes"],
    [total((run) => runs.outcome[run] === SKIP), "skips"],
    [total((run) => runs.again[run] >= 0), "recomputed"],
    [duration(runs.cpu.reduce((sum, cpu) => sum + cpu, 0)), "CPU"],
    [inBytes(peak), "peak heap"],
  ];
  fill($("totals"), totals.map(([figure, noun]) => el("span", "", el("b", "", figure), ` ${noun}`)));
  $("error").hidden = !data.error;
  $("error").textContent = `error: ${data.error?.replace(/`([^`]+)`/g, (_, name) => `\`${titleOfUnit(name)}\``)}`;
  const omitted = omissions();
  $("omitted").hidden = !omitted.length;
  fill($("omitted"), el("b", "", "Left out: "), omitted.join(" "));
}

function omissions() {
  const having = (/** @type {string} */ why) => versions.entries.filter((entry) => entry.why === why);
  const [missed, large] = [having("missed"), [...new Set(having("too large").map((entry) => entry.unit.title))]];
  const reason = data.versions.full ? "the page is full" : "printing them would have taken too long";
  const others = large.length > 3 ? ` and ${plural(large.length - 3, "other unit")}` : "";
  return [
    data.journal.dropped && `The last ${plural(data.journal.dropped, "event")}, from every view and total.`,
    data.only.length && `The text of all units but ${data.only.map(titleOfUnit).join(", ")}.`,
    missed.length && `The separate diffs of ${count(missed.length)} of ${plural(allChanges().size, "change")}, as ${reason}; a unit's next diff covers them, and --report-only UNIT keeps them.`,
    data.versions.trusting && "Most checks for changes that a pass did not report; one would show in the next diff.",
    large.length && `The whole text of ${large.slice(0, 3).join(", ")}${others}, which is too large; the units in it have theirs.`,
    data.graph && !data.drawings && "The picture of the whole graph, which is too large; see the command `graph`.",
    data.journal.droppedRemarks && `The last ${plural(data.journal.droppedRemarks, "remark")}; name fewer passes in --remarks.`,
    ...data.omissions,
  ].filter(Boolean);
}

function listenToBoxes() {
  $("filter").addEventListener("input", () => {
    const [find, found] = [input("filter").value, findUnits(input("filter").value)];
    update({ find, unit: find.trim() && found.isCertain ? found.rows[0].name : null }, "find");
  });
  $("filter").addEventListener("keydown", (event) => {
    if (event.key === "ArrowDown" || event.key === "ArrowUp") unitList().step(event.key === "ArrowDown" ? 1 : -1, event);
    else if (event.key === "Enter") update({ unit: state.unit ?? (state.find.trim() ? findUnits(state.find).rows[0]?.name : null) ?? null }, "find");
    else if (event.key === "Escape" && state.find) update({ find: "", unit: null });
    else if (event.key !== "Escape") return;
    event.preventDefault();
    if (!event.key.startsWith("Arrow")) $("filter").blur();
  });

  let typing = 0;
  const search = () => update({ query: input("search").value }, "search");
  $("search").addEventListener("input", () => {
    clearTimeout(typing);
    // A search of a large run takes long enough to hold up the next key.
    if (journal.eventCount > 1e5) typing = setTimeout(search, 250);
    else search();
  });
  $("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    clearTimeout(typing);
    if (event.key === "Enter") search();
    else update({ query: "" });
    $("search").blur();
  });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || target.matches("input[type=search]")) return;
  const hasTimeline = !$("timeline").hidden;
  // In the diff and in the timeline, the arrow keys scroll.
  const takesArrows = state.tab === "changes" && !target.closest("#diff, #chart");
  /** @type {Record<string, false | (() => void)>} */
  const actions = {
    "/": () => input("search").select(),
    f: () => input("filter").select(),
    j: state.tab === "changes" && (() => steps.step(1, event)),
    k: state.tab === "changes" && (() => steps.step(-1, event)),
    ArrowDown: takesArrows && (() => steps.step(1, event)),
    ArrowUp: takesArrows && (() => steps.step(-1, event)),
    "+": hasTimeline && (() => timeline.zoom(0.5)),
    "=": hasTimeline && (() => timeline.zoom(0.5)),
    "-": hasTimeline && (() => timeline.zoom(2)),
    0: hasTimeline && (() => update({ zoom: "" })),
    Escape: () => update(state.query ? { query: "" } : { base: null, line: "", subset: "", pins: "" }),
  };
  const action = Object.hasOwn(actions, event.key) && actions[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

async function start() {
  const { shapes, stream, sources, symbols } = data.versions;
  const streams = await Promise.all([data.journal.stream, shapes, stream, sources.stream, symbols].map(inflate));
  journal = readJournal(data.journal, streams[0]);
  versions = new Versions(streams[1], streams[2]);
  readSources(streams[3], streams[4]);
  measureEntries();
  steps = new List($("steps"), stepRow, (item, event) => {
    // A key that is held down would fill the history.
    update({ item, base: event.shiftKey ? state.base ?? state.item : null }, event instanceof KeyboardEvent && event.repeat ? "step" : "");
  });
  timeline = new Timeline();
  for (const name of SWITCHES) $(name).addEventListener("change", () => update({ [name]: input(name).checked }));
  $("has-source").hidden = !sources.paths.length;
  $("diff").addEventListener("click", (event) => togglePin(/** @type {HTMLElement} */ (event.target)));
  $("copy").addEventListener("click", () => shownDiff && navigator.clipboard.writeText(versions.print(shownDiff.after)));
  listenToBoxes();
  showHeader();
  readAddress();
  addEventListener("popstate", readAddress);
  addEventListener("keydown", onKey);
}

/** Settles once the page responds. */
const ready = start();
ready.catch((error) => Object.assign($("error"), { hidden: false, textContent: `This browser cannot show the report: ${error}` }));
