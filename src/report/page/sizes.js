// How large the IR is: by pass, by unit, over time, and under each of two pipelines.

const hasSizes = once(() => versions.entries.some((entry) => entry.size > 0));
/** What sizes count. */
const measure = () => (hasSizes() ? data.measure : "lines");

/** Sets the `growth` of each entry. If the IR does not measure its units, their lines are counted. */
function measureEntries() {
  const countsLines = !hasSizes();
  for (const unit of journal.units.filter((unit) => unit.level !== "assembly")) {
    let [size, lines] = [-1, 0];
    for (const entry of unit.entries) {
      if (countsLines) versions.scan(entry, (_, removed) => { lines -= removed; }, () => { lines++; });
      if (countsLines && entry.offset) entry.size = lines;
      if (entry.size < 0) continue;
      const isCreated = entry.run >= 0 && passOf(entry.run).role === "transform";
      entry.growth = size >= 0 ? entry.size - size : isCreated ? entry.size : 0;
      size = entry.size;
    }
  }
}

/** Whether a unit's size counts in totals. A parent's does not, since it is that of its children. @param {Unit} unit */
const isMeasured = (unit) => !unit.isParent && isInFilter(unit);
/** The entries in the filter that changed a size. */
const resizings = () => versions.entries.filter((entry) => entry.growth && isMeasured(entry.unit));
/** A number for the pass of an entry, on its side. @param {Entry} entry */
const growerOf = (entry) => 2 * (entry.run < 0 ? 0 : journal.runs.pass[entry.run] + 1) + entry.unit.side;
/** @param {Entry[]} entries */
const growthOf = (entries) => entries.reduce((sum, entry) => sum + entry.growth, 0);
/** The item that stands for an entry in the list of changes. @param {Entry} entry @returns {Item} */
const itemFor = (entry) => (entry.why === "resized" && entry.run >= 0 ? entry.run : entry);

/** Of the groups of `entries` that share a key, the one that grew most, if any grew. @param {Entry[]} entries @param {(entry: Entry) => string | number} keyOf */
function largest(entries, keyOf) {
  const groups = [...Map.groupBy(entries, keyOf).values()].sort((a, b) => growthOf(b) - growthOf(a));
  return groups.length && growthOf(groups[0]) > 0 ? { entry: groups[0][0], text: signed(growthOf(groups[0])) } : undefined;
}

TABLES.growth = {
  tab: "size",
  title: "By pass",
  none: "No pass changed the size of any unit.",
  about: () => `The ${measure()} that each pass added and removed. A click on a row lists its changes.`,
  columns: () => [{ heading: "pass" }, { heading: "grew most" }, { heading: "added", format: count }, { heading: "removed", format: count }, { heading: "net", format: signed }],
  rows: () => [...Map.groupBy(resizings().filter((entry) => holdsQuery(titleOf(entry)) || isCalledQuery(entry.unit)), growerOf)].map(([key, entries]) => {
    const [added, net] = [growthOf(entries.filter((entry) => entry.growth > 0)), growthOf(entries)];
    const most = largest(entries, (entry) => entry.unit.name);
    return {
      values: [tagOf(entries[0].unit) + titleOf(entries[0]), most ? `${most.entry.unit.title} (${most.text})` : "", added, added - net, net],
      open: () => ({ tab: "changes", subset: `growth:${key}`, line: "", item: null, base: null }),
    };
  }),
  members(key) {
    const items = resizings().filter((entry) => growerOf(entry) === key).sort((a, b) => b.growth - a.growth);
    return { title: `${items.length ? titleOf(items[0]) : ""} (by growth)`, items };
  },
  figure: sizeChart,
};

TABLES.sizes = {
  tab: "size",
  title: "By unit",
  none: "No unit has a size.",
  about: () => `The ${measure()} of each unit, before the first pass and after the last. A click on a row shows the passes that changed its size.`,
  columns: () => [{ heading: "unit" }, { heading: "grown most by" }, { heading: "before", format: count }, { heading: "peak", format: count }, { heading: "after", format: count }, { heading: "net", format: signed }],
  rows: () => journal.units.filter((unit) => isMeasured(unit) && isCalledQuery(unit)).flatMap((unit) => {
    const entries = unit.entries.filter((entry) => entry.size >= 0);
    if (!entries.length) return [];
    const [after, net, most] = [entries[entries.length - 1].size, growthOf(entries), largest(entries, growerOf)];
    const peak = entries.reduce((peak, entry) => Math.max(peak, entry.size), 0);
    const values = [tagOf(unit) + unit.title, most ? `${titleOf(most.entry)} (${most.text})` : "", after - net, peak, after, net];
    return [{ values, open: () => ({ unit: unit.name, find: "", table: "growth" }) }];
  }),
  figure: sizeChart,
};

/** The total size after each change, as bars. A click on one opens the change. */
function sizeChart() {
  const all = resizings();
  const sides = [...Map.groupBy(all, (entry) => entry.unit.side)].map(([side, entries]) => {
    const units = journal.units.filter((unit) => isMeasured(unit) && unit.side === side);
    const last = units.reduce((sum, unit) => sum + (unit.entries.findLast((entry) => entry.size >= 0)?.size ?? 0), 0);
    const first = last - growthOf(entries);
    let size = first;
    const sizes = entries.map((entry) => (size += entry.growth));
    return { entries, sizes, first, last, peak: sizes.reduce((peak, size) => Math.max(peak, size), first) };
  });
  const top = Math.max(...sides.map((side) => side.peak));
  return sides.map(({ entries, sizes, first, last, peak }) => {
    const each = Math.ceil(entries.length / 240);
    const bars = where(entries.length, (at) => at % each === 0).map((start) => {
      // Of the changes that share a bar, the largest stands for it.
      const shared = entries.slice(start, start + each);
      const entry = shared.reduce((most, entry) => (Math.abs(entry.growth) > Math.abs(most.growth) ? entry : most));
      const [size, net] = [sizes[start + shared.length - 1], growthOf(shared)];
      const [low, high] = [Math.min(size, size - net), Math.max(size, size - net)].map((size) => (100 * size) / top);
      const tip = `${titleOf(entry)} on ${entry.unit.title}: ${signed(entry.growth)}\n${count(size)} ${measure()} in all`;
      const onpointermove = (/** @type {PointerEvent} */ event) => showTip(tip, event);
      return el("i", { class: net > 0 ? "grew" : "shrank", style: `--low: ${low}%; --high: ${high}%`, onpointermove, onclick: () => choose(itemFor(entry)) });
    });
    const caption = `${tagOf(entries[0].unit)}${count(first)} ${measure()} before, ${count(peak)} at the peak, and ${count(last)} after`;
    return el("figure", "", el("figcaption", "", caption), el("div", { class: "bars", onpointerleave: hideTip }, bars));
  });
}

/** @param {number} size */
const sizeOrGone = (size) => (size < 0 ? "none" : count(size));

TABLES.differences = {
  tab: "compare",
  title: "Units that differ",
  none: "The two pipelines give the same result.",
  about: () => `A is ${data.comparison?.pipelines[0]}, and B is ${data.comparison?.pipelines[1]}. Sizes are in ${measure()}. ` +
    "A unit parts at the first change that the other pipeline does not make. A click on a row shows both results side by side.",
  columns: () => [{ heading: "unit" }, { heading: "A parts at" }, { heading: "B parts at" }, { heading: "A", format: sizeOrGone }, { heading: "B", format: sizeOrGone }, { heading: "B − A", format: signed }],
  rows: () => (data.comparison?.units ?? []).flatMap((unit) => {
    const [title, passes] = [titleOfUnit(unit.name), unit.parting.map((step) => step?.pass ?? "no more changes")];
    if ((state.unit !== null && unit.name !== state.unit) || ![unit.name, title, ...passes].some(holdsQuery)) return [];
    const [a, b] = unit.sizes;
    return [{ values: [title, ...passes, a ?? -1, b ?? -1, (b ?? 0) - (a ?? 0)], open: () => sideBySide(unit)[0]?.[1] ?? unitState(unit.name) }];
  }),
};
