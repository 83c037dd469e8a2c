// Shows the chosen item: what is known of its run, and its diff.

/** The entry whose text is that of the unit once `item` is over. @param {Item} item */
function versionOf(item) {
  if (typeof item === "number") return versionAt(unitOf(item), journal.runs.end[item]);
  if (item.offset) return item;
  return (item.why === "missed" && item.unit.entries.find((entry) => entry.offset && entry.index > item.index)) || item.previous;
}

function showItem() {
  const { item, base } = state;
  shownDiff = null;
  $("diff").scrollTop = 0;
  fill($("about"), item !== null && describe(item));
  let after = item === null ? undefined : versionOf(item);
  if (item === null || !after) {
    return fill($("diff"), el("p", "", item === null ? whyEmpty("No pass changed anything. Tick “all runs” to see what ran.") : "The report has no text of this unit at this point."));
  }
  let before = typeof item === "number" || after === item.previous ? after : after.previous ?? after;
  if (after.why === "changed" && !after.previous && typeof item !== "number") {
    // A lowering is shown beside what it started from.
    before = versionAt(unitOf(after.run), journal.runs.start[after.run] + 1) ?? after;
  }
  const other = base !== null && versionOf(base);
  if (other) {
    [before, after] = [other, after].sort((a, b) => a.index - b.index);
    fill($("about"), describePair(before, after));
  }
  showDiff(before, after);
}

/** @param {Entry} before @param {Entry} after @returns {Child} */
function describePair(before, after) {
  const changed = tallyOf(compare(before, after));
  const isOneName = before.unit.name === after.unit.name;
  const name = (/** @type {Entry} */ entry) => [tagOf(entry.unit) + titleOf(entry), !isOneName && [el("span", "", " on "), entry.unit.title]];
  return [
    el("h2", "", el("span", "", "From "), name(before), el("span", "", " to "), name(after), isOneName && [el("span", "", " on "), after.unit.title], " ", tallyText(changed)),
    before.size >= 0 && after.size >= 0 && el("div", "dim", `${count(before.size)} → ${count(after.size)} ${measure()}`),
    sideBySideLinks(after.unit.name),
    !changed.added && !changed.removed && el("div", "note", "No line differs, unless in the numbers of values, attributes or metadata."),
  ];
}

/** @param {Item} item @returns {Child} */
function describe(item) {
  const [run, unit] = [runOf(item), unitOfItem(item)];
  const spelled = run >= 0 ? journal.texts[journal.runs.text[run]] ?? "" : "";
  const on = el("span", "", unit.level === "assembly" ? " of " : ` on ${unit.level} `);
  const title = el("h2", { title: spelled }, tagOf(unit) + titleOf(item), on, link(unit.title, () => update({ unit: unit.name })));
  const growth = typeof item !== "number" && item.growth ? `${count(item.size - item.growth)} → ${count(item.size)} ${measure()}` : "";
  const assembly = lastVersion(unit.name, "assembly", unit.side);
  return [
    title,
    unit.title !== unit.name && el("div", "dim", unit.name),
    run >= 0 && factsOf(run, spelled, growth),
    assembly && assembly !== item && el("div", "", link("final assembly", () => choose(assembly))),
    sideBySideLinks(unit.name),
    typeof item !== "number" && notesOn(item).map((note) => el("div", "note", note)),
  ];
}

/** The last text of a unit, unless the unit was deleted. @param {string} name @param {string} level @param {number} side */
function lastVersion(name, level, side) {
  const unit = journal.units.find((unit) => unit.name === name && unit.level === level && unit.side === side);
  const last = unit?.entries.findLast((entry) => entry.offset || entry.why === "removed");
  return last?.offset ? last : undefined;
}

/**
 * The states that show what two pipelines make of a unit side by side, each with its name.
 * @param {Difference} difference
 * @returns {[string, Partial<State>][]}
 */
function sideBySide({ name, level, parting }) {
  const parted = parting.map((step, side) => (step ? versions.entries[step.entry ?? -1] : lastVersion(name, level, side)));
  /** @type {[string, (Entry | undefined)[]][]} */
  const pairs = [
    ["both results", [0, 1].map((side) => lastVersion(name, level, side))],
    ["where they part", parted],
    ["both assemblies", [0, 1].map((side) => lastVersion(name, "assembly", side))],
  ];
  return pairs.filter(([, [a, b]]) => a && b).map(([text, [base, item]]) => [text, { ...unitState(name), base, item }]);
}

/** The state that lists all changes of one unit. @param {string} name @returns {Partial<State>} */
const unitState = (name) => ({ tab: "changes", unit: name, find: "", side: "", query: "", subset: "", line: "" });

/** @param {string} name */
function sideBySideLinks(name) {
  const difference = data.comparison?.units.find((unit) => unit.name === name);
  const links = difference ? sideBySide(difference).map(([text, next]) => link(text, () => update(next))) : [];
  return links.length > 0 && el("div", "", el("span", "dim", "side by side: "), joined(links, " · "));
}

/** @param {number} run @param {string} spelled @param {string} growth @returns {Child} */
function factsOf(run, spelled, growth) {
  const { runs, heaps, causes } = journal;
  const cost = [outcomeOf(run), growth, causeOf(run), `${duration(runs.cpu[run])} CPU`, runs.bytes[run] && `heap of ${inBytes(runs.bytes[run])}`];
  if (runs.again[run] >= 0) cost.push(`run again, since its last result was ${causes[runs.again[run]].text}`);
  if (spelled.length <= 160) cost.push(spelled);

  const asked = [];
  for (let next = run + 1; next < journal.runCount && runs.start[next] < runs.end[run]; next++) {
    if (runs.parent[next] === run && passOf(next).role === "analysis") asked.push(next);
  }
  const dropped = where(journal.heapCount, (heap) => heaps.dropper[heap] === run && heaps.run[heap] >= 0);
  const made = where(journal.heapCount, (heap) => heaps.run[heap] === run && heaps.cause[heap] >= 0);
  const changed = versions.entries.filter((entry) => entry.run === run && (entry.why === "parent" || entry.why === "removed"));
  /** @param {number[]} all */
  const distinct = (all) => [...new Map(all.map((each) => [runs.pass[each], each])).values()].map((each) => link(passOf(each).name, () => choose(itemOf(each))));
  /** @param {number} invalid */
  const makers = (invalid) => distinct(dropped.filter((heap) => heaps.invalid[heap] === invalid).map((heap) => heaps.run[heap]));
  /** @param {number} heap */
  const fate = (heap) => (heaps.dropper[heap] < 0 ? causes[heaps.cause[heap]].text : link(causes[heaps.cause[heap]].text, () => choose(itemOf(heaps.dropper[heap]))));
  const units = changed.slice(0, 8).map((entry) => link(entry.unit.title, () => choose(entry)));
  /** @type {[string, Child[]][]} */
  const lists = [
    ["computed", distinct(asked)],
    ["invalidated", makers(1)],
    ["was the last to use", makers(0)],
    ["its result went when", made.map(fate)],
    ["changed", changed.length > 8 ? [...units, `and ${count(changed.length - 8)} more`] : units],
  ];
  const facts = lists.filter(([, items]) => items.length).map(([label, items]) => el("span", "", el("span", "dim", `${label} `), joined(items)));
  return [el("div", "dim", cost.filter(Boolean).join(" · ")), el("div", "", joined(facts, " · "))];
}

/** @param {Entry} entry */
function notesOn(entry) {
  const missed = entry.offset ? missedBefore(entry) : [];
  const isLast = entry.unit.isParent && !data.error && entry === entry.unit.entries.at(-1) && entry.offset;
  const isSame = entry.offset && entry.previous && entry.why !== "failed" && !tally(entry).added && !tally(entry).removed;
  const { twin } = entry;
  /** @type {Child[]} */
  const notes = [
    entry.why === "unreported" && "The pass reported no change, yet the IR differs.",
    entry.why === "failed" && "This is the IR as the pass left it when it failed.",
    entry.why === "found" && entry.previous && !missed.length && "A pass that ran on some other unit changed this one.",
    entry.why === "children" && "This is all that the passes over the units in it did since its last version. Tick “who wrote it” to see which.",
    entry.why === "missed" && "The text of this change was left out. The nearest version is shown; --report-only keeps them all.",
    entry.why === "removed" && "The pass deleted this unit. Its last version is shown.",
    isLast && `This is the ${entry.unit.level} as the last pass left it.`,
    missed.length && `This diff also covers ${plural(missed.length, "earlier change")}, by ${[...new Set(missed.map(titleOf))].join(", ")}.`,
    twin && isUndoing(entry) && ["This puts the IR back as it was after ", link(titleOf(twin), () => choose(twin)), "."],
    isSame && "No line differs, unless in the numbers of values, attributes or metadata.",
  ];
  return notes.filter(Boolean);
}

/** @param {Entry} entry */
const isUndoing = (entry) => Boolean(entry.twin) && entry.twin !== entry.previous && entry.run >= 0;
