// The tables of runs: totals by pass and by unit, recomputations with their causes, and wasted work.

/**
 * The runs of one row.
 * @typedef {{ key: number, runs: number[], cpu: number }} Group
 * @typedef {Column & { value: (group: Group) => string | number }} RunColumn
 */

/**
 * Adds a table with one row for each key. `keyOf` gives a run's key, or -1 to leave the run out.
 * @param {string} id
 * @param {{ tab: string, title: string, about: string, none: string, keyOf: (run: number) => number, columns: RunColumn[] }} table
 */
function addRunTable(id, { tab, title, about, none, keyOf, columns }) {
  TABLES[id] = {
    tab,
    title,
    none,
    about: () => `${about} A click on a row lists its runs.`,
    columns: () => columns,
    rows: () => [...grouped(keyOf).values()].map((group) => ({
      values: columns.map(({ value }) => value(group)),
      open: () => ({ tab: "changes", subset: `${id}:${group.key}`, line: "", item: null, base: null }),
    })),
    members(key) {
      const runs = where(journal.runCount, (run) => keyOf(run) === key);
      const name = runs.length ? columns[0].value({ key, runs, cpu: 0 }) : "";
      return { title: `${name} (${title.toLowerCase()})`, items: runs.map(itemOf) };
    },
  };
}

/** The runs that pass the filters, by their keys. @param {(run: number) => number} keyOf */
function grouped(keyOf) {
  /** @type {Map<number, Group>} */
  const groups = new Map();
  const isWanted = runFilter();
  for (let run = 0; run < journal.runCount; run++) {
    const key = keyOf(run);
    if (key < 0 || !isWanted(run)) continue;
    const group = groups.get(key) ?? { key, runs: [], cpu: 0 };
    if (!group.runs.length) groups.set(key, group);
    group.runs.push(run);
    group.cpu += journal.runs.cpu[run];
  }
  return groups;
}

/** @param {Group} group @param {number} outcome */
const having = (group, outcome) => group.runs.reduce((sum, run) => sum + Number(journal.runs.outcome[run] === outcome), 0);
/** The first few of the names of a group's runs. @param {Group} group @param {(run: number) => string} name */
function few(group, name) {
  const all = [...new Set(group.runs.map(name))];
  return all.slice(0, 5).join(", ") + (all.length > 5 ? ` and ${all.length - 5} more` : "");
}

/** @type {Record<string, RunColumn>} */
const COLUMNS = {
  pass: { heading: "pass", value: (group) => passOf(group.runs[0]).name },
  runs: { heading: "runs", format: count, value: (group) => group.runs.length - having(group, SKIP) },
  skips: { heading: "skips", format: count, value: (group) => having(group, SKIP) },
  bytes: { heading: "heap bytes", format: inBytes, value: (group) => group.runs.reduce((sum, run) => sum + journal.runs.bytes[run], 0) },
  cpu: { heading: "CPU", format: duration, value: (group) => group.cpu },
  dropped: { heading: "dropped when", value: (group) => journal.causes[journal.runs.again[group.runs[0]]].text },
  times: { heading: "times", format: count, value: (group) => group.runs.length },
};

addRunTable("passes", {
  tab: "passes",
  title: "Passes",
  about: "A pass's CPU time leaves out that of the passes nested in it.",
  none: "No pass ran.",
  keyOf: (run) => journal.runs.pass[run],
  columns: [
    COLUMNS.pass,
    { heading: "kind", value: (group) => passOf(group.runs[0]).role },
    COLUMNS.runs,
    { heading: "runs with a change", format: count, value: (group) => having(group, CHANGED) },
    COLUMNS.skips,
    COLUMNS.bytes,
    COLUMNS.cpu,
  ],
});

const changesByUnit = once(() => Map.groupBy(allChanges(), unitOfItem));

addRunTable("units", {
  tab: "passes",
  title: "Units",
  about: "The same runs, by the unit that they ran on.",
  none: "No pass ran.",
  keyOf: (run) => journal.runs.unit[run],
  columns: [
    { heading: "unit", value: ({ key }) => tagOf(journal.units[key]) + journal.units[key].title },
    { heading: "level", value: ({ key }) => journal.units[key].level },
    COLUMNS.runs,
    { heading: "changes", format: count, value: ({ key }) => changesByUnit().get(journal.units[key])?.length ?? 0 },
    COLUMNS.skips,
    COLUMNS.bytes,
    COLUMNS.cpu,
  ],
});

addRunTable("causes", {
  tab: "recomputed",
  title: "By cause",
  about: "Results and forms that were made again after they were dropped.",
  none: "Nothing was computed twice.",
  keyOf: (run) => journal.runs.again[run],
  columns: [COLUMNS.dropped, { heading: "made again", value: (group) => few(group, (run) => passOf(run).name) }, COLUMNS.times, COLUMNS.cpu],
});

addRunTable("results", {
  tab: "recomputed",
  title: "By result",
  about: "Results and forms that were made again, with who wanted each one back.",
  none: "Nothing was computed twice.",
  keyOf: (run) => (journal.runs.again[run] < 0 ? -1 : journal.runs.again[run] * journal.passes.length + journal.runs.pass[run]),
  columns: [
    { ...COLUMNS.pass, heading: "result" },
    COLUMNS.dropped,
    { heading: "wanted by", value: (group) => few(group, (run) => journal.causes[journal.runs.cause[run]].pass ?? causeOf(run)) },
    COLUMNS.times,
    COLUMNS.cpu,
  ],
});

/** @param {number} run */
const isIdle = (run) => run >= 0 && journal.runs.outcome[run] === UNCHANGED && passOf(run).role === "transform" && !journal.runs.bytes[run];
/** The nearest run round an analysis that is no analysis itself. @param {number} run @returns {number} */
const askerOf = (run) => (run >= 0 && passOf(run).role === "analysis" ? askerOf(journal.runs.parent[run]) : run);
const undoingRuns = once(() => new Set(versions.entries.filter(isUndoing).map(runOf)));

/** The share of its pass's runs that are in `group`. @param {Group} group */
function shareOfRuns(group) {
  const [{ pass, outcome }, isWanted] = [journal.runs, runFilter()];
  let all = 0;
  for (let run = 0; run < journal.runCount; run++) if (pass[run] === group.key && outcome[run] !== SKIP && isWanted(run)) all++;
  return group.runs.length / all;
}

addRunTable("idle", {
  tab: "wasted",
  title: "Runs that changed nothing",
  about: "Transforms that left their unit as it was. Passes that only print or check count too.",
  none: "Each transform changed its unit.",
  keyOf: (run) => (isIdle(run) ? journal.runs.pass[run] : -1),
  columns: [COLUMNS.pass, COLUMNS.runs, { heading: "of its runs", format: (share) => `${Math.round(100 * share)}%`, value: shareOfRuns }, COLUMNS.cpu],
});

addRunTable("asked", {
  tab: "wasted",
  title: "Analyses computed for them",
  about: "Analyses that a transform asked for before it changed nothing. A later pass may still have used the result.",
  none: "No analysis was computed for a run that changed nothing.",
  keyOf: (run) => (passOf(run).role === "analysis" && isIdle(askerOf(run)) ? journal.runs.pass[askerOf(run)] : -1),
  columns: [{ heading: "asked for by", value: ({ key }) => journal.passes[key].name }, COLUMNS.runs, COLUMNS.cpu],
});

addRunTable("undoing", {
  tab: "wasted",
  title: "Changes that undo others",
  about: "Runs that put a unit back exactly as it had been before.",
  none: "No change undid another.",
  keyOf: (run) => (undoingRuns().has(run) ? journal.runs.pass[run] : -1),
  columns: [COLUMNS.pass, COLUMNS.runs, COLUMNS.cpu],
});

TABLES.remarks = {
  tab: "remarks",
  title: "Remarks",
  none: "No pass made a remark.",
  about: () => "The optimizations that passes applied or missed. A click on a row shows its run.",
  columns: () => ["pass", "unit", "sort", "place", "remark"].map((heading) => ({ heading })),
  sortedBy: 3,
  rows() {
    const isWanted = runFilter();
    return data.journal.remarks.flatMap(([run, pass, unit, sort, place, text], key) => (isWanted(run) || (state.query && holdsQuery(text))
      ? [{ values: [pass, titleOfUnit(unit), sort, place, text], open: () => ({ tab: "changes", subset: `remarks:${key}`, line: "", item: null, base: null }) }]
      : []));
  },
  members(key) {
    const remark = data.journal.remarks[key];
    return { title: remark?.[5] ?? "", items: remark ? [itemOf(remark[0])] : [] };
  },
};
