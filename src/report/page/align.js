// Matches the lines of any two versions. Neighbouring versions come matched by align.rs.

/** The largest table of longest common subsequences, in cells. */
const MAX_TABLE = 1e6;

/** @param {number} hash @param {number} value */
const mix = (hash, value) => Math.imul(hash ^ (hash >>> 15), 0x9e3779b1) ^ value;

/** What the numbers in `text` stand for. @param {Listing} text @returns {Naming} */
function namingOf(text) {
  if (text.naming) return text.naming;
  const [ids, bases] = [text.numbers.slice(), new Int32Array(text.shapes.length)];
  /** @type {number[][]} */
  const definitions = [[], [], []];
  /** The lines that define metadata. @type {number[]} */
  const nodes = [];
  let [base, next] = [0, 0];
  text.shapes.forEach((shape, line) => {
    const [{ series, defines, opensScope }, start] = [versions.traitsOf(shape), text.starts[line]];
    if (opensScope) base = next;
    bases[line] = base;
    for (let at = 0; at < series.length; at++) if (series[at] === 0) next = Math.max(next, (ids[start + at] += base) + 1);
    if (defines) definitions[series[0]][ids[start]] = shape + 1;
    if (defines && series[0] === 1) nodes.push(line);
  });
  // Many nodes of metadata have one shape, and differ only in the nodes that they point to.
  for (let round = 0; round < 3; round++) {
    const earlier = definitions[1].slice();
    for (const line of nodes) {
      const own = ids.subarray(text.starts[line], text.starts[line + 1]);
      definitions[1][own[0]] = own.reduce((hash, id) => mix(hash, earlier[id] ?? 0), 0);
    }
  }
  return (text.naming = { ids, bases, definitions });
}

/** For each line, a hash of its shape and of those of the lines that define its operands. @param {Listing} text */
function keysOf(text) {
  const { ids, definitions } = namingOf(text);
  return text.shapes.map((shape, line) =>
    versions.traitsOf(shape).series.reduce((key, series, at) => mix(key, definitions[series][ids[text.starts[line] + at]] ?? 0), shape + 1));
}

/** For each line of `text`, the line of `old` that it keeps, or -1. @param {Listing} old @param {Listing} text */
function align(old, text) {
  const kept = new Int32Array(text.shapes.length).fill(-1);
  // Lines that agree in their operands too are matched first. Between them, shapes will do.
  match(keysOf(old), keysOf(text), [0, old.shapes.length, 0, kept.length], kept);
  let [left, right] = [0, 0];
  for (let line = 0; line <= kept.length; line++) {
    // Two keys may collide, and lines of different shapes must never be matched.
    if (kept[line] >= 0 && old.shapes[kept[line]] !== text.shapes[line]) kept[line] = -1;
    const from = line < kept.length ? kept[line] : old.shapes.length;
    if (from < 0) continue;
    match(old.shapes, text.shapes, [left, from, right, line], kept);
    [left, right] = [from + 1, line + 1];
  }
  return kept;
}

/**
 * Finds a long common subsequence of a range of `a` and a range of `b`, and sets `kept[j]` to i
 * for each pair `a[i]`, `b[j]` in it. Large ranges are first split at items that occur once in each.
 * @param {ArrayLike<unknown>} a
 * @param {ArrayLike<unknown>} b
 * @param {number[]} ranges
 * @param {Int32Array} kept
 */
function match(a, b, [i, iEnd, j, jEnd], kept) {
  while (i < iEnd && j < jEnd && a[i] === b[j]) kept[j++] = i++;
  while (i < iEnd && j < jEnd && a[iEnd - 1] === b[jEnd - 1]) kept[--jEnd] = --iEnd;
  if (i === iEnd || j === jEnd) return;
  if ((iEnd - i) * (jEnd - j) <= MAX_TABLE) return matchExactly(a, b, [i, iEnd, j, jEnd], kept);
  const [left, right] = [Map.groupBy(where(iEnd - i, () => true), (at) => a[i + at]), Map.groupBy(where(jEnd - j, () => true), (at) => b[j + at])];
  /** @type {number[][][]} */
  const [unique, repeated] = [[], []];
  for (const [item, places] of right) {
    const others = left.get(item) ?? [];
    const pairs = places.length === 1 && others.length === 1 ? unique : repeated;
    for (let at = 0; at < Math.min(places.length, others.length); at++) pairs.push([i + others[at], j + places[at]]);
  }
  const anchors = longestRising((unique.length ? unique : repeated).sort((x, y) => x[1] - y[1]));
  for (const [from, to] of anchors) {
    match(a, b, [i, from, j, to], kept);
    kept[to] = from;
    [i, j] = [from + 1, to + 1];
  }
  if (anchors.length) match(a, b, [i, iEnd, j, jEnd], kept);
}

/** @param {ArrayLike<unknown>} a @param {ArrayLike<unknown>} b @param {number[]} ranges @param {Int32Array} kept */
function matchExactly(a, b, [iStart, iEnd, jStart, jEnd], kept) {
  const [height, width] = [iEnd - iStart, jEnd - jStart + 1];
  const longest = new Uint16Array((height + 1) * width);
  for (let i = height - 1; i >= 0; i--) {
    for (let j = width - 2, at = i * width + j; j >= 0; j--, at--) {
      longest[at] = a[iStart + i] === b[jStart + j] ? longest[at + width + 1] + 1 : Math.max(longest[at + width], longest[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < height && j < width - 1; ) {
    if (a[iStart + i] === b[jStart + j]) kept[jStart + j++] = iStart + i++;
    else if (longest[(i + 1) * width + j] >= longest[i * width + j + 1]) i++;
    else j++;
  }
}

/** The longest subsequence of `pairs` whose first members rise, by patience sorting. @param {number[][]} pairs */
function longestRising(pairs) {
  /** @type {number[]} */
  const tops = [];
  const before = pairs.map(([value], at) => {
    let [low, high] = [0, tops.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (pairs[tops[middle]][0] < value) low = middle + 1;
      else high = middle;
    }
    tops[low] = at;
    return tops[low - 1] ?? -1;
  });
  const rising = [];
  for (let at = tops.at(-1) ?? -1; at >= 0; at = before[at]) rising.push(pairs[at]);
  return rising.reverse();
}
