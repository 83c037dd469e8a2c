// The tables: totals by pass, recomputations with their causes, and wasted work.

const MAX_ROWS = 200;

/** The runs for which `key` is not -1, in groups, with their CPU time. */
function grouped(key) {
  const [groups, isWanted] = [new Map(), runFilter()];
  for (let run = 0; run < journal.runCount; run++) {
    const name = key(run);
    if (name < 0 || !isWanted(run)) continue;
    if (!groups.has(name)) groups.set(name, { name: passOf(run).name, first: run, runs: [], cpu: 0 });
    const group = groups.get(name);
    group.runs.push(run);
    group.cpu += journal.runs.cpu[run];
  }
  return [...groups.values()];
}

const having = (group, outcome) => group.runs.reduce((sum, run) => sum + (journal.runs.outcome[run] === outcome), 0);
const CPU = ["CPU", (group) => group.cpu, duration];

/**
 * A titled table, at first sorted by its last column. A column is its heading, the value for a
 * group, and for a figure its format. A click on a row lists that group's runs.
 */
function table(title, about, groups, columns) {
  const rows = groups.map((group) => ({ group, values: columns.map(([, value]) => value(group)) }));
  const most = columns.map((_, at) => rows.reduce((most, row) => Math.max(most, row.values[at]), 0));
  const body = el("tbody", "");
  const cell = (value, at) => {
    const format = columns[at][2];
    return format ? el("td", { className: "figure", style: `--share: ${(100 * value) / (most[at] || 1)}%` }, format(value)) : el("td", "", value);
  };
  const open = ({ name, runs }) => update({ tab: "changes", subset: { title: `${name}: ${title.toLowerCase()}`, runs }, item: itemOf(runs[0]), base: null });
  function sort(at) {
    rows.sort((a, b) => (columns[at][2] ? b.values[at] - a.values[at] : a.values[at].localeCompare(b.values[at])));
    body.replaceChildren(...rows.slice(0, MAX_ROWS).map((row) => el("tr", { onclick: () => open(row.group) }, row.values.map(cell))));
  }
  sort(columns.length - 1);
  const headings = columns.map(([heading, , format], at) => el("th", { className: format ? "figure" : "", onclick: () => sort(at) }, heading));
  const [runs, cpu] = groups.reduce(([runs, cpu], group) => [runs + group.runs.length, cpu + group.cpu], [0, 0]);
  const cut = rows.length > MAX_ROWS ? ` The first ${MAX_ROWS} of ${count(rows.length)} rows are shown.` : "";
  return [
    el("h2", "", title),
    el("p", "", `${about} ${rows.length ? `${plural(runs, "run")}, ${duration(cpu)}.` : "There are none."}${cut}`),
    rows.length > 0 && el("table", "", el("thead", "", el("tr", "", headings)), body),
  ];
}

function passTables() {
  const { runs } = journal;
  const figures = [
    ["runs", (group) => group.runs.length - having(group, SKIP), count],
    ["changes", (group) => having(group, CHANGED), count],
    ["skips", (group) => having(group, SKIP), count],
    ["heap bytes", (group) => group.runs.reduce((sum, run) => sum + runs.bytes[run], 0), size],
    CPU,
  ];
  const byUnit = grouped((run) => runs.unit[run]).map((group) => ({ ...group, name: unitOf(group.first).name }));
  return [
    table("Passes", "A pass's CPU time leaves out that of the passes nested in it.", grouped((run) => runs.pass[run]), [
      ["pass", (group) => group.name],
      ["kind", (group) => passOf(group.first).role],
      ...figures,
    ]),
    table("Units", "The same runs, by what they ran on.", byUnit, [["unit", (group) => group.name], ["level", (group) => unitOf(group.first).level], ...figures]),
  ];
}

function recomputedTables() {
  const { runs, causes } = journal;
  const cause = (group) => causes[runs.again[group.first]];
  const times = ["times", (group) => group.runs.length, count];
  const names = (group, name) => [...new Set(group.runs.map(name))];
  const few = (all) => all.slice(0, 5).join(", ") + (all.length > 5 ? ` and ${all.length - 5} more` : "");
  const byCause = grouped((run) => runs.again[run]).map((group) => ({ ...group, name: cause(group).text }));
  const byBoth = grouped((run) => (runs.again[run] < 0 ? -1 : runs.again[run] * journal.passes.length + runs.pass[run]));
  return [
    table("Recomputed, by cause", "Results and forms that were made again after they were dropped.", byCause, [
      ["dropped when", (group) => group.name],
      ["made again", (group) => few(names(group, (run) => passOf(run).name))],
      times,
      CPU,
    ]),
    table("Recomputed, by result", "The same runs, with who wanted each result back.", byBoth, [
      ["result", (group) => group.name],
      ["dropped when", (group) => cause(group).text],
      ["wanted by", (group) => few(names(group, (run) => causes[runs.cause[run]].pass ?? causeOf(run)))],
      times,
      CPU,
    ]),
  ];
}

function wastedTables() {
  const { runs, passes } = journal;
  const roles = passes.map((pass) => pass.role);
  const isIdle = (run) => run >= 0 && runs.outcome[run] === UNCHANGED && roles[runs.pass[run]] === "transform" && !runs.bytes[run];
  const asker = (run) => (run >= 0 && roles[runs.pass[run]] === "analysis" ? asker(runs.parent[run]) : run);
  const times = ["runs", (group) => group.runs.length, count];
  const forIdle = grouped((run) => (roles[runs.pass[run]] === "analysis" && isIdle(asker(run)) ? runs.pass[asker(run)] : -1));
  const undoing = new Set(versions.entries.filter(isUndoing).map(runOf));
  const totals = new Map(grouped((run) => runs.pass[run]).map((group) => [group.name, group.runs.length - having(group, SKIP)]));
  return [
    table("Runs that changed nothing", "Transforms that left their unit as it was. Passes that only print or check count too.", grouped((run) => (isIdle(run) ? runs.pass[run] : -1)), [
      ["pass", (group) => group.name],
      times,
      ["of its runs", (group) => group.runs.length / totals.get(group.name), (share) => `${Math.round(100 * share)}%`],
      CPU,
    ]),
    table("Analyses computed for them", "A later pass may still have used the result.", forIdle.map((group) => ({ ...group, name: passOf(asker(group.first)).name })), [
      ["asked for by", (group) => group.name],
      times,
      CPU,
    ]),
    table("Changes that undo others", "Runs that put a unit back exactly as it had been before.", grouped((run) => (undoing.has(run) ? runs.pass[run] : -1)), [
      ["pass", (group) => group.name],
      times,
      CPU,
    ]),
  ];
}
