// Compares two versions of a unit, and sees through the renumbering of values.

const SIGILS = "%!#";

/**
 * For each line of `after`: the line of `before` that it has `kept`, and whether it is the `same`
 * but for renumbering. `renamed` has, for each series, the new number of each old one.
 */
function compare(before, after) {
  const [old, text] = [versions.text(before), versions.text(after)];
  let kept = text.kept;
  for (let step = after.previous; step && step !== before; step = step.previous) {
    const earlier = versions.text(step).kept;
    kept = kept.map((line) => (line < 0 ? -1 : earlier[line]));
  }
  if (before === after) kept = kept.map((_, line) => line);
  if (before.unit !== after.unit) kept = kept.map(() => -1);

  const [renamed, taken] = [[[], [], []], [[], [], []]];
  const [wasDefined, isDefined] = [definitions(old), definitions(text)];
  function agree(series, from, to) {
    const isFree = renamed[series][from] === undefined && !taken[series][to];
    // A use of an argument in place of a use of an instruction is a change.
    if (isFree && (series > 0 || wasDefined[from] === isDefined[to])) {
      renamed[series][from] = to;
      taken[series][to] = true;
    }
    return renamed[series][from] === to;
  }
  kept.forEach((from, line) => {
    if (from >= 0 && defines(text.shapes[line])) agree(0, old.numbers[old.starts[from]], text.numbers[text.starts[line]]);
  });
  const same = new Uint8Array(kept.length);
  kept.forEach((from, line) => {
    if (from < 0) return;
    const all = versions.seriesOf(text.shapes[line]);
    same[line] = 1;
    for (let at = 0; at < all.length; at++) {
      same[line] &= agree(all[at], old.numbers[old.starts[from] + at], text.numbers[text.starts[line] + at]);
    }
  });
  return { old, text, kept, same, renamed };
}

const definers = [];
const defines = (shape) => (definers[shape] ??= DEFINES.test(versions.shapes[shape]));

function definitions(text) {
  const defined = [];
  text.shapes.forEach((shape, line) => {
    if (defines(shape)) defined[text.numbers[text.starts[line]]] = true;
  });
  return defined;
}

function tallyOf({ old, same }) {
  const unchanged = same.reduce((sum, flag) => sum + flag, 0);
  return { added: same.length - unchanged, removed: old.shapes.length - unchanged };
}

/** How many lines `entry` adds and removes. */
function tally(entry) {
  return (entry.tally ??= tallyOf(compare(entry.previous, entry)));
}

/** For each line of `entry`, the entry that last wrote it. */
function writers(entry) {
  let written = [];
  for (const each of entry.unit.entries.filter((each) => each.offset && each.index <= entry.index)) {
    const { kept, same } = compare(each.previous ?? each, each);
    written = Array.from(kept, (from, line) => (each.previous && same[line] ? written[from] : each));
  }
  return written;
}

/** The rows of a diff, as [old line or -1, new line or -1, whether they differ]. */
function rowsOf({ old, text, kept, same, renamed }, isExact) {
  const rows = [];
  let [left, right] = [0, 0];
  const operation = (side, line) => /[a-z][\w.]*/i.exec(versions.shapes[side.shapes[line]].replace(/^.*? = /, ""))?.[0];
  // In a hunk, a removed line faces the next added one with the same operation, if that is near.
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
  for (const [from, to] of rows.filter(([from, to]) => from >= 0 && to >= 0 && kept[to] < 0)) {
    const [was, is] = [old.numbers[old.starts[from]], text.numbers[text.starts[to]]];
    if (defines(old.shapes[from]) && defines(text.shapes[to]) && !taken.has(is)) renamed[0][was] ??= is;
  }
  return rows;
}

/** For two lists of words, which of each are not in a longest common subsequence. */
function differing(left, right) {
  if (left.length * right.length > 1e5) return [[], []];
  const width = right.length + 1;
  const longest = new Uint16Array((left.length + 1) * width);
  for (let i = left.length - 1; i >= 0; i--) {
    for (let j = right.length - 1, at = i * width + j; j >= 0; j--, at--) {
      longest[at] = left[i] === right[j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  const marks = [left.map(() => true), right.map(() => true)];
  for (let i = 0, j = 0; i < left.length && j < right.length; ) {
    if (left[i] === right[j]) marks[0][i++] = marks[1][j++] = false;
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
  // Lines with little in common are clearer unmarked.
  return longest[0] * 4 < left.length + right.length ? [[], []] : marks;
}
