// Finds the change that last wrote each line of a version.

/** For each line of `entry`, the entry that last wrote it. @param {Entry} entry */
function writers(entry) {
  /** @type {Entry[]} */
  let written = [];
  for (const each of entry.unit.entries.filter((each) => each.offset && each.index <= entry.index)) {
    const [earlier, { kept, same }] = [written, compare(each.previous ?? each, each)];
    written = Array.from(kept, (from, line) => (each.previous && same[line] ? earlier[from] : each));
  }
  if (entry.unit.isParent) blameChildren(entry, written);
  return written;
}

/**
 * A parent's text is only seen between the passes over it, so one of its versions covers many
 * passes over its children. The children's own versions say which of those wrote their lines.
 * @param {Entry} entry
 * @param {Entry[]} written
 */
function blameChildren(entry, written) {
  const { shapes } = versions.text(entry);
  const places = Map.groupBy(shapes.keys(), (line) => shapes[line]);
  const isInChild = new Uint8Array(shapes.length);
  for (const unit of journal.units.filter((unit) => !unit.isParent && unit.side === entry.unit.side)) {
    const isEarlier = (/** @type {Entry} */ each) => each.index < entry.index || (each.run >= 0 && each.run === entry.run);
    const version = unit.entries.findLast((each) => isEarlier(each) && (each.offset || each.why === "removed"));
    if (!version?.offset) continue;
    // The line that opens the child says where the parent's text holds it.
    const own = versions.text(version).shapes;
    const anchor = own.findIndex((shape) => places.get(shape)?.length === 1 && versions.shapes[shape].includes(unit.name));
    const start = (places.get(own[anchor])?.[0] ?? Number.NaN) - anchor;
    if (Number.isNaN(start)) continue;
    writers(version).forEach((writer, line) => {
      if (shapes[start + line] !== own[line]) return;
      written[start + line] = writer;
      isInChild[start + line] = 1;
    });
  }
  blameFirstUsers(entry, written, isInChild);
}

/**
 * A pass over a child may also add a declaration, metadata or a group of attributes to the parent.
 * Such a line goes to the pass that wrote its first use.
 * @param {Entry} entry
 * @param {Entry[]} written
 * @param {Uint8Array} isInChild
 */
function blameFirstUsers(entry, written, isInChild) {
  const text = versions.text(entry);
  /** @type {Map<string, Entry>} */
  const users = new Map();
  const inOrder = [...where(written.length, (line) => isInChild[line]), ...where(written.length, (line) => !isInChild[line])];
  for (const line of inOrder) {
    const [names, writer] = [versions.line(text, line).match(/@"[^"]*"|@[\w.$]+|[!#]\d+/g) ?? [], written[line]];
    const user = users.get(names[0] ?? "");
    const coversChildren = writer.why === "children" || (writer.run >= 0 && user && user.at > journal.runs.start[writer.run]);
    if (!isInChild[line] && user && coversChildren) written[line] = user;
    for (const name of names) if ((users.get(name)?.index ?? Infinity) > written[line].index) users.set(name, written[line]);
  }
}
