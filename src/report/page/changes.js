// The list of changes and runs, and what is said of the chosen one.
//
// An item is an entry of `versions`, or the number of a run that has none.

const isRun = (item) => typeof item === "number";
const runOf = (item) => (isRun(item) ? item : item.run);
const itemOf = (run) => versions.byRun.get(run) ?? run;
const unitOfItem = (item) => (isRun(item) ? unitOf(item) : item.unit);
const holdsQuery = (text) => text.toLowerCase().includes(state.query.trim().toLowerCase());
const isInFilter = (unit) => state.unit === null || unit.name === state.unit;

function titleOf(item) {
  if (runOf(item) >= 0) return passOf(runOf(item)).name;
  return item.previous ? "other passes" : "input";
}

/** For each pass and each unit, whether its name holds the query; and a test of a run by them. */
function runFilter() {
  const { runs, passes, units } = journal;
  const [byPass, byUnit] = [passes, units].map((all) => all.map((each) => holdsQuery(each.name)));
  const inFilter = units.map(isInFilter);
  return (run) => inFilter[runs.unit[run]] && (byPass[runs.pass[run]] || byUnit[runs.unit[run]]);
}

function listItems() {
  const isWanted = runFilter();
  if (state.subset) return state.subset.runs.filter(isWanted).map(itemOf);
  const query = state.query.trim().toLowerCase();
  const touching = query ? versions.touching(query) : null;
  // Among all units, the first version of each would bury the changes.
  const isShown = (entry) => entry.previous || state.unit !== null || entry.why !== "parent" && entry.why !== "found" || touching?.has(entry);
  const isFound = (entry) => !touching || touching.has(entry) || holdsQuery(titleOf(entry)) || holdsQuery(entry.unit.name);
  const entries = versions.entries.filter((entry) => isInFilter(entry.unit) && isListed(entry) && isShown(entry) && isFound(entry));
  const { outcome, start } = journal.runs;
  const listed = new Uint8Array(journal.runCount);
  for (const entry of entries) if (entry.why !== "parent" && entry.run >= 0) listed[entry.run] = 1;
  // A change is listed even if its unit has no text.
  const lacksText = (run) => outcome[run] === CHANGED && !hasText(unitOf(run)) && passOf(run).role !== "pipeline";
  const isNotable = (run) => state.all || outcome[run] === FAILED || outcome[run] === RUN || lacksText(run);
  const runs = where(journal.runCount, (run) => isNotable(run) && isWanted(run) && !listed[run]);
  if (!runs.length) return entries;
  const place = (item) => (isRun(item) ? start[item] : state.all && versions.byRun.get(item.run) === item ? start[item.run] : item.at - (item.previous || item.run >= 0 ? 0.5 : 1.5));
  return runs.concat(entries).sort((a, b) => place(a) - place(b));
}

const hasText = (unit) => unit.entries.length > 0 && unit.entries.at(-1).why !== "too large" && unit.entries[0].why !== "no text";

function tallyText({ added, removed }) {
  return [added > 0 && el("span", "plus", `+${added}`), " ", removed > 0 && el("span", "minus", `−${removed}`), !added && !removed && el("span", "dim", "same")];
}

function stepRow(item) {
  const run = runOf(item);
  const isBad = run >= 0 && [FAILED, RUN].includes(journal.runs.outcome[run]);
  const isQuiet = isRun(item) && journal.runs.outcome[run] !== CHANGED;
  let end;
  if (isRun(item) || isBad) end = outcomeOf(run);
  else if (!item.offset) end = "no text";
  else end = item.previous ? tallyText(tally(item)) : plural(versions.text(item).shapes.length, "line");
  const indent = state.all && run >= 0 ? "  ".repeat(Math.min(6, journal.runs.depth[run])) : "";
  const row = el("div", `row ${item === state.item ? "chosen" : item === state.base ? "base" : ""}`,
    el("span", `first ${isBad ? "bad" : isQuiet ? "dim" : ""}`, indent + titleOf(item)),
    state.unit === null && el("span", "dim", unitOfItem(item).name),
    el("span", `end ${isBad ? "bad" : "dim"}`, end));
  row.title = `${titleOf(item)} on ${unitOfItem(item).name}`;
  row.onmousedown = (event) => event.shiftKey && event.preventDefault();
  row.onclick = (event) => update({ item, base: event.shiftKey ? state.base ?? state.item : null });
  return row;
}

/** Shows `item`, and drops whatever filter would hide it. */
function choose(item) {
  const unit = isInFilter(unitOfItem(item)) ? state.unit : unitOfItem(item).name;
  const isHidden = unit !== state.unit || !steps.items.includes(item);
  update({ tab: "changes", item, base: null, ...(isHidden && { unit, query: "", subset: null, all: state.all || isRun(item) }) });
}

/** The entry whose text is that of the unit once `item` is over. */
function versionOf(item) {
  if (isRun(item)) return versionAt(unitOf(item), journal.runs.end[item]);
  return item.offset ? item : item.unit.entries.find((entry) => entry.offset && entry.index > item.index) ?? item.previous;
}

function showItem() {
  const { item, base } = state;
  $("diff").scrollTop = 0;
  $("about").replaceChildren(...(item === null ? [] : describe(item)));
  let after = item === null ? undefined : versionOf(item);
  $("copy").onclick = () => after && navigator.clipboard.writeText(versions.print(after));
  if (!after) return $("diff").replaceChildren(el("p", "", item === null ? "Nothing to show." : "The report has no text of this unit at this point."));
  let before = isRun(item) || after === item.previous ? after : after.previous ?? after;
  if (after.why === "changed" && !after.previous && !isRun(item)) {
    // A lowering is shown beside what it started from.
    before = versionAt(unitOf(after.run), journal.runs.start[after.run] + 1) ?? after;
  }
  const other = base !== null && versionOf(base);
  if (other && other.unit === after.unit) {
    [before, after] = [other, after].sort((a, b) => a.index - b.index);
    $("about").replaceChildren(el("h2", "", el("span", "", "From "), titleOf(before), el("span", "", " to "), titleOf(after), el("span", "", " on "), after.unit.name, " ", tallyText(tallyOf(compare(before, after)))));
  }
  showDiff(before, after);
}

function describe(item) {
  const [run, unit] = [runOf(item), unitOfItem(item)];
  const spelled = run >= 0 ? journal.texts[journal.runs.text[run]] ?? "" : "";
  const title = el("h2", { title: spelled }, titleOf(item), el("span", "", ` on ${unit.level} `), link(unit.name, () => update({ unit: unit.name })));
  const notes = isRun(item) ? [] : notesOn(item);
  return [title, ...(run >= 0 ? factsOf(run, spelled) : []), ...notes.map((note) => el("div", "note", note))];
}

function factsOf(run, spelled) {
  const { runs, heaps, causes } = journal;
  const runLink = (each) => link(passOf(each).name, () => choose(itemOf(each)));
  const cost = [outcomeOf(run), causeOf(run), `${duration(runs.cpu[run])} CPU`, runs.bytes[run] && `heap of ${size(runs.bytes[run])}`];
  if (runs.again[run] >= 0) cost.push(`run again, since its last result was ${causes[runs.again[run]].text}`);
  if (spelled.length <= 160) cost.push(spelled);

  const asked = [];
  for (let next = run + 1; next < journal.runCount && runs.start[next] < runs.end[run]; next++) {
    if (runs.parent[next] === run && passOf(next).role === "analysis") asked.push(next);
  }
  const dropped = where(journal.heapCount, (heap) => heaps.dropper[heap] === run && heaps.run[heap] >= 0);
  const made = where(journal.heapCount, (heap) => heaps.run[heap] === run && heaps.cause[heap] >= 0);
  const changed = versions.entries.filter((entry) => entry.run === run && entry.why === "parent");
  const distinct = (all) => [...new Map(all.map((each) => [runs.pass[each], each])).values()].map(runLink);
  const makers = (invalid) => distinct(dropped.filter((heap) => heaps.invalid[heap] === invalid).map((heap) => heaps.run[heap]));
  const fate = (heap) => (heaps.dropper[heap] < 0 ? causes[heaps.cause[heap]].text : link(causes[heaps.cause[heap]].text, () => choose(itemOf(heaps.dropper[heap]))));
  const lists = [
    ["computed", distinct(asked)],
    ["invalidated", makers(1)],
    ["was the last to use", makers(0)],
    ["its result went when", made.map(fate)],
    ["changed", changed.slice(0, 12).map((entry) => link(entry.unit.name, () => choose(entry))).concat(changed.length > 12 ? `and ${count(changed.length - 12)} more` : [])],
  ];
  const facts = lists.filter(([, items]) => items.length).map(([label, items]) => el("span", "", el("span", "dim", `${label} `), joined(items)));
  return [el("div", "dim", cost.filter(Boolean).join(" · ")), el("div", "", joined(facts, " · "))];
}

function notesOn(entry) {
  const notes = [];
  const names = (entries) => [...new Set(entries.map(titleOf))].join(", ");
  const missed = entry.offset ? missedBefore(entry) : [];
  if (entry.why === "unreported") notes.push("The pass reported no change, yet the IR differs.");
  if (entry.why === "failed") notes.push("This is the IR as the pass left it when it failed.");
  if (entry.why === "found" && entry.previous && !missed.length) notes.push("A pass that ran on some other unit changed this one.");
  if (entry.why === "missed") notes.push("The text of this change was left out. The nearest version is shown; --report-only keeps them all.");
  if (missed.length) notes.push(`This diff also covers ${plural(missed.length, "earlier change")}, by ${names(missed)}.`);
  if (isUndoing(entry)) notes.push(["This puts the IR back as it was after ", link(titleOf(entry.twin), () => choose(entry.twin)), "."]);
  if (entry.offset && entry.previous && entry.why !== "failed" && !tally(entry).added && !tally(entry).removed) {
    notes.push("No line differs, unless in the numbers of values, attributes or metadata.");
  }
  return notes;
}

const isUndoing = (entry) => Boolean(entry.twin) && entry.twin !== entry.previous && entry.run >= 0;
