// Compares two versions of a unit, and sees through the renumbering of values.

/** @typedef {ReturnType<typeof compareMatched>} Comparison */

/** Compares two versions by their texts alone, whatever happened between them. @param {Entry} before @param {Entry} after */
function compare(before, after) {
  const [old, text] = [versions.text(before), versions.text(after)];
  if (before === after.previous) return compareMatched(old, text, text.kept);
  // A lowering's result has nothing in common with what it started from.
  return compareMatched(old, text, before.unit.level === after.unit.level ? align(old, text) : text.kept.map(() => -1));
}

/** Compares two versions of one unit by following each line through the versions between. @param {Entry} before @param {Entry} after */
function compareStepwise(before, after) {
  let { kept } = versions.text(after);
  for (let step = after.previous; step && step !== before; step = step.previous) {
    const earlier = versions.text(step).kept;
    kept = kept.map((line) => (line < 0 ? -1 : earlier[line]));
  }
  return compareMatched(versions.text(before), versions.text(after), kept);
}

/**
 * `kept` has, for each line of `text`, the line of `old` with the same shape, or -1. The result
 * says which of those are the `same` but for renumbering. `renamed` has, for each series, the new
 * id of each old one.
 * @param {Listing} old
 * @param {Listing} text
 * @param {Int32Array} kept
 */
function compareMatched(old, text, kept) {
  const [was, is] = [namingOf(old), namingOf(text)];
  /** @type {number[][]} */
  const renamed = [[], [], []];
  /** @type {boolean[][]} */
  const taken = [[], [], []];
  /** @param {number} series @param {number} from @param {number} to */
  function agree(series, from, to) {
    const [oldDefinition, newDefinition] = [was.definitions[series][from], is.definitions[series][to]];
    const isFree = renamed[series][from] === undefined && !taken[series][to];
    // A use of an argument in place of a use of an instruction is a change.
    if (isFree && (oldDefinition === undefined) === (newDefinition === undefined)) {
      renamed[series][from] = to;
      taken[series][to] = true;
    }
    // Metadata and groups of attributes are what their definitions say, wherever those stand.
    const isKnown = series > 0 && oldDefinition !== undefined;
    if (isKnown && oldDefinition === newDefinition) return true;
    return renamed[series][from] === to && !(isKnown && series === 2);
  }
  kept.forEach((from, line) => {
    const { defines, series } = versions.traitsOf(text.shapes[line]);
    if (from >= 0 && defines) agree(series[0], was.ids[old.starts[from]], is.ids[text.starts[line]]);
  });
  const same = new Uint8Array(kept.length);
  kept.forEach((from, line) => {
    if (from < 0) return;
    const { series } = versions.traitsOf(text.shapes[line]);
    same[line] = 1;
    for (let at = 0; at < series.length; at++) {
      if (!agree(series[at], was.ids[old.starts[from] + at], is.ids[text.starts[line] + at])) same[line] = 0;
    }
  });
  return { old, text, kept, same, renamed };
}

/** @param {Comparison} comparison @returns {Tally} */
function tallyOf({ old, same }) {
  const unchanged = same.reduce((sum, flag) => sum + flag, 0);
  return { added: same.length - unchanged, removed: old.shapes.length - unchanged };
}

/** How many lines `entry` adds and removes. @param {Entry} entry */
function tally(entry) {
  return (entry.tally ??= tallyOf(compare(entry.previous ?? entry, entry)));
}

/** The rows of a diff. With `isExact`, lines that are only renumbered differ too. @param {Comparison} comparison @param {boolean} isExact */
function rowsOf({ old, text, kept, same, renamed }, isExact) {
  /** @type {DiffRow[]} */
  const rows = [];
  let [left, right] = [0, 0];
  /** @param {Listing} side @param {number} line */
  const operation = (side, line) => /[a-z][\w.]*/i.exec(versions.shapes[side.shapes[line]].replace(/^.*? = /, ""))?.[0];
  /**
   * In a hunk, a removed line faces the next added one with the same operation, if that is near.
   * @param {number} leftEnd
   * @param {number} rightEnd
   */
  function hunk(leftEnd, rightEnd) {
    let [lonelyLeft, lonelyRight] = [left, right];
    const flush = () => {
      while (lonelyLeft < left || lonelyRight < right) {
        rows.push([lonelyLeft < left ? lonelyLeft++ : -1, lonelyRight < right ? lonelyRight++ : -1, true]);
      }
    };
    while (left < leftEnd) {
      const wanted = right < rightEnd && operation(old, left);
      const ahead = wanted ? where(Math.min(4, rightEnd - right), (at) => operation(text, right + at) === wanted) : [];
      if (ahead.length) {
        right += ahead[0];
        flush();
        right++;
      }
      left++;
    }
    right = rightEnd;
    flush();
  }
  kept.forEach((from, line) => {
    if (from < 0) return;
    if (left < from || right < line) hunk(from, line);
    rows.push([left++, right++, !same[line] || (isExact && versions.line(old, from) !== versions.line(text, line))]);
  });
  hunk(old.shapes.length, kept.length);

  // Two definitions that face each other define one value, unless its uses have said otherwise.
  const taken = new Set(Object.values(renamed[0]));
  /** @param {Listing} side @param {number} line */
  const definedAt = (side, line) => {
    const { defines, series } = versions.traitsOf(side.shapes[line]);
    return defines && series[0] === 0 ? namingOf(side).ids[side.starts[line]] : -1;
  };
  for (const [from, to] of rows.filter(([from, to]) => from >= 0 && to >= 0 && kept[to] < 0)) {
    const [was, is] = [definedAt(old, from), definedAt(text, to)];
    if (was >= 0 && is >= 0 && !taken.has(is)) renamed[0][was] ??= is;
  }
  return rows;
}

/** For two lists of words, which of each the other lacks. @param {string[]} left @param {string[]} right @returns {boolean[][]} */
function differing(left, right) {
  const kept = new Int32Array(right.length).fill(-1);
  match(left, right, [0, left.length, 0, right.length], kept);
  const common = new Set(kept.filter((from) => from >= 0));
  // Lines with little in common are clearer unmarked.
  if (common.size * 4 < left.length + right.length) return [[], []];
  return [left.map((_, at) => !common.has(at)), right.map((_, at) => kept[at] < 0)];
}
