// The state of the page, which its address mirrors, and the parts that all views share.

const data = JSON.parse($("data").textContent);
const TABS = { changes: "Changes", timeline: "Timeline", graph: "Graph", passes: "Passes", recomputed: "Recomputed", wasted: "Wasted work" };
const TABLES = { passes: passTables, recomputed: recomputedTables, wasted: wastedTables };
const SWITCHES = ["all", "whole", "unified", "exact", "blame", "timed"];

/** `item` is chosen, `base` is what it is compared with, and `subset` has the only runs to list. */
const state = {};
let journal, versions, steps, unitList, timeline, unitRows;

/** Changes the state, and draws again what depends on the parts that differ. */
function update(next) {
  const differs = (...keys) => keys.some((key) => key in next && next[key] !== before[key]);
  const before = { ...state };
  Object.assign(state, next);
  for (const button of $("tabs").children) button.className = button.value === state.tab ? "chosen" : "";
  for (const name of SWITCHES) $(name).checked = state[name];
  if (differs("query")) $("search").value = state.query;
  $("changes").hidden = state.tab !== "changes";
  $("graph").hidden = state.tab !== "graph";
  $("tables").hidden = !TABLES[state.tab];
  $("timeline").hidden = state.tab !== "changes" && state.tab !== "timeline";
  $("timeline").className = state.tab === "changes" ? "docked" : "";

  if (differs("unit", "query", "all", "subset")) {
    steps.show(listItems());
    if (!steps.items.includes(state.item)) {
      next = { ...next, item: steps.items.find((item) => item.previous) ?? steps.items.find((item) => item.offset) ?? steps.items[0] ?? null, base: null };
      Object.assign(state, next);
    }
    const subset = state.subset && [link("✕ ", () => update({ subset: null })), state.subset.title, ", "];
    const listsRuns = state.all || subset;
    const counted = steps.items.filter((item) => (listsRuns ? runOf(item) >= 0 : isRun(item) || item.previous || !item.offset));
    $("count").replaceChildren(el("span", "", subset, plural(counted.length, listsRuns ? "run" : "change")));
  }
  steps.reveal(state.item);
  if (differs("item", "base", "query", "whole", "unified", "exact", "blame")) showItem();
  if (differs("unit")) unitList.reveal(unitRows.find((row) => row.name === state.unit));
  if (differs("unit", "timed")) timeline.build();
  else timeline.draw();
  if (state.tab === "graph") showGraph();
  if (TABLES[state.tab]) $("tables").replaceChildren(el("div", "", TABLES[state.tab]()));
  writeAddress();
}

function writeAddress() {
  const name = (item) => (item === null ? null : isRun(item) ? `r${item}` : `v${item.index}`);
  const fields = { ...state, item: name(state.item), base: name(state.base), subset: null };
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`);
}

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const item = (text) => (/^r\d+$/.test(text) && text.slice(1) < journal.runCount ? +text.slice(1) : versions.entries[text?.slice(1)] ?? null);
  const tab = Object.hasOwn(TABS, fields.get("tab")) ? fields.get("tab") : "changes";
  const switches = Object.fromEntries(SWITCHES.map((name) => [name, fields.has(name)]));
  const wanted = { ...switches, tab, unit: fields.get("unit"), query: fields.get("query") ?? "", subset: null, item: item(fields.get("item")), base: item(fields.get("base")) };
  // The innermost run that went wrong is the one to see first.
  const failed = data.error ? journal.runs.outcome.findLastIndex((outcome) => outcome === FAILED || outcome === RUN) : -1;
  if (!fields.size && failed >= 0) Object.assign(wanted, { unit: unitOf(failed).name, item: itemOf(failed) });
  else if (!fields.size && data.only.length === 1) wanted.unit = data.only[0];
  update(wanted);
}

/** One row for each name, so that the filter follows a function from one IR to the next. */
function listUnits() {
  const rows = [...Map.groupBy(journal.units, (unit) => unit.name)].map(([name, units]) => {
    return { name, level: units.at(-1).level, changes: units.reduce((sum, unit) => sum + unit.changes, 0) };
  });
  unitRows = [{ name: null, changes: rows.reduce((sum, row) => sum + row.changes, 0) }, ...rows];
  unitList = new List($("units"), ({ name, level, changes }) => {
    const properties = { className: `row ${name === state.unit ? "chosen" : ""}`, title: name === null ? "" : `${level} ${name}`, onclick: () => update({ unit: name }) };
    return el("div", properties, el("span", "", name ?? el("b", "", "All units")), el("span", "end dim", count(changes)));
  });
  unitList.show(unitRows);
  $("filter").oninput = () => {
    const wanted = $("filter").value.trim();
    const found = rows.filter((row) => row.name.toLowerCase().includes(wanted.toLowerCase()));
    unitList.show([unitRows[0], ...found]);
    const exact = found.find((row) => row.name === wanted) ?? (found.length === 1 && found[0]);
    if (exact || !wanted) update({ unit: wanted ? exact.name : null });
  };
  $("filter").onkeydown = (event) => event.key === "Enter" && update({ unit: unitList.items[1]?.name ?? null });
}

function showHeader() {
  const { runs, heaps, runCount } = journal;
  const [program, ...words] = data.command;
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  document.title = $("command").textContent = [program.split("/").at(-1), ...words.map(quoted)].join(" ");
  $("command").title = `${document.title}\n\n${data.pipeline}`;
  const total = (test) => count(where(runCount, test).length);
  const { peak } = liveCurve(where(journal.heapCount, () => true), (heap) => heaps.bytes[heap]);
  const totals = [
    [total((run) => runs.outcome[run] !== SKIP), "runs"],
    [total((run) => runs.outcome[run] === CHANGED), "changed"],
    [total((run) => runs.outcome[run] === SKIP), "skipped"],
    [total((run) => runs.again[run] >= 0), "recomputed"],
    [duration(runs.cpu.reduce((sum, cpu) => sum + cpu, 0)), "CPU"],
    [size(peak), "peak heap"],
  ];
  $("totals").append(...totals.flatMap(([figure, noun]) => [el("b", "", figure), ` ${noun}`]));
  $("error").hidden = !data.error;
  $("error").textContent = data.error ? `error: ${data.error}` : "";
  const omitted = omissions();
  $("omitted").hidden = !omitted.length;
  $("omitted").append(el("b", "", "Left out: "), omitted.join(" "));
}

function omissions() {
  const having = (why) => versions.entries.filter((entry) => entry.why === why);
  const units = (entries) => {
    const names = [...new Set(entries.map((entry) => entry.unit.name))];
    return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${plural(names.length - 3, "other unit")}` : "");
  };
  const [missed, large] = [having("missed"), having("too large")];
  const reason = data.versions.full ? "the page is full" : "printing them would have taken too long";
  return [
    data.journal.dropped && `The last ${plural(data.journal.dropped, "event")}, from every view and total.`,
    data.only.length && `The text of all units but ${data.only.join(", ")}.`,
    missed.length && `The separate diffs of ${count(missed.length)} of ${plural(unitRows[0].changes, "change")}, as ${reason}; a unit's next diff covers them, and --report-only UNIT keeps them.`,
    data.versions.trusting && "Most checks for changes that a pass did not report; one would show in the next diff.",
    large.length && `The whole text of ${units(large)}, which is too large; the units in it have theirs.`,
    !data.graph && data.pipeline && "The graph, which is too large; see the command `graph`.",
  ].filter(Boolean);
}

function onKey(event) {
  if (event.key === "Escape") return event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.type === "search") return;
  const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
  const field = { "/": "search", f: "filter" }[event.key];
  if (field) $(field).select();
  else if (step && state.tab === "changes") update({ item: steps.items[steps.items.indexOf(state.item) + step] ?? state.item });
  else return;
  event.preventDefault();
}

async function start() {
  const [events, shapes, edits] = await Promise.all([data.journal.stream, data.versions.shapes, data.versions.stream].map(inflate));
  journal = readJournal(data.journal, events);
  versions = new Versions(shapes, edits);
  steps = new List($("steps"), stepRow);
  timeline = new Timeline(document.querySelector("canvas"));
  $("tabs").append(...Object.entries(TABS).map(([tab, text]) => el("button", { value: tab, onclick: () => update({ tab }) }, text)));
  for (const name of SWITCHES) $(name).onchange = () => update({ [name]: $(name).checked });
  let typing;
  $("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => update({ query: $("search").value }), journal.eventCount > 1e5 ? 250 : 0);
  };
  listUnits();
  showHeader();
  readAddress();
  onhashchange = readAddress;
  onkeydown = onKey;
}

/** Settles once the page responds. */
const ready = start();
ready.catch((error) => Object.assign($("error"), { hidden: false, textContent: `This browser cannot show the report: ${error}` }));
