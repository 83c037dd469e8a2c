// Reads the versions that versions.rs and align.rs wrote. A unit's are decoded when first wanted.

const WHY = ["found", "changed", "unreported", "parent", "failed", "children", "missed", "too large", "no text", "resized", "removed", "assembly"];
/** In a shape, the characters 1 to 3 stand for a number of the series with these sigils. */
const SIGILS = "%!#";
const SLOTS = /[\x01-\x03]/g;
const SOURCE_MARK = "\x04";
const DEFINES = /^\s*(%\x01 =|\x01:|!\x02 =|attributes #\x03 =)/;
const OPENS_SCOPE = /^(\S.*)?\{$/;
/** How many decoded lines are kept. */
const MAX_CACHED = 4e6;

/** @param {Uint8Array} bytes */
const linesOf = (bytes) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes).split("\n");

class Versions {
  /** @type {Entry[]} */
  entries = [];
  /** The change that each run made to its own unit. @type {Map<number, Entry>} */
  byRun = new Map();
  /** For each shape that comes from a line of the source, `FILE:LINE`. @type {(string | undefined)[]} */
  origins = [];
  /** @type {Entry[]} */
  cached = [];
  cachedLines = 0;

  /** @param {Uint8Array} shapes @param {Uint8Array} bytes */
  constructor(shapes, bytes) {
    this.shapes = linesOf(shapes);
    /** @type {({ series: number[], defines: boolean, opensScope: boolean } | null)[]} */
    this.traits = this.shapes.map(() => null);
    this.bytes = bytes;
    if (data.versions.sources.paths.length) {
      this.shapes.forEach((shape, at) => {
        [this.shapes[at], this.origins[at]] = shape.split(SOURCE_MARK);
      });
    }
    let at = 0;
    for (const reader = new Reader(bytes); !reader.done; ) {
      const [unit, why, run] = [journal.units[reader.next()], WHY[reader.next()], reader.next() - 1];
      at += reader.next();
      const [twin, size, length] = [reader.next() - 1, reader.next() - 1, reader.next()];
      const last = unit.entries.at(-1);
      const previous = last?.offset ? last : last?.previous;
      const [index, offset] = [this.entries.length, length && reader.at];
      /** @type {Entry} */
      const entry = { index, unit, why, run, at, previous, twin: twin < 0 ? undefined : this.entries[twin], offset, size, growth: 0, text: null, tally: null };
      reader.at += length;
      unit.entries.push(entry);
      this.entries.push(entry);
      if (run >= 0 && why !== "parent" && (offset || why === "missed")) this.byRun.set(run, entry);
    }
  }

  /**
   * The series of each number in a line of this shape, whether the line defines its first number,
   * and whether it opens a function.
   * @param {number} shape
   */
  traitsOf(shape) {
    const text = this.shapes[shape];
    return (this.traits[shape] ??= {
      series: (text.match(SLOTS) ?? []).map((slot) => slot.charCodeAt(0) - 1),
      defines: DEFINES.test(text),
      opensScope: OPENS_SCOPE.test(text),
    });
  }

  /** @param {Entry} entry @returns {Listing} */
  text(entry) {
    const chain = [];
    /** @type {Entry | undefined} */
    let known = entry;
    for (; known && !known.text; known = known.previous) chain.push(known);
    const none = new Int32Array(0);
    let text = known?.text ?? { shapes: none, kept: none, starts: none, numbers: none };
    for (const next of chain.reverse()) {
      text = next.text = this.decode(text, new Reader(this.bytes, next.offset));
      this.cached.push(next);
      this.cachedLines += text.shapes.length;
      while (this.cachedLines > MAX_CACHED && this.cached.length > 1) {
        const oldest = /** @type {Entry} */ (this.cached.shift());
        this.cachedLines -= oldest.text?.shapes.length ?? 0;
        oldest.text = null;
      }
    }
    return text;
  }

  /** @param {Listing} old @param {Reader} reader @returns {Listing} */
  decode(old, reader) {
    /** @type {number[][]} */
    const [shapes, kept] = [[], []];
    let line = 0;
    /** @param {number} end */
    const keep = (end) => {
      for (; line < end; line++) {
        shapes.push(old.shapes[line]);
        kept.push(line);
      }
    };
    for (let hunks = reader.next(); hunks; hunks--) {
      keep(line + reader.next());
      line += reader.next();
      for (let added = reader.next(); added; added--) {
        shapes.push(reader.next());
        kept.push(-1);
      }
    }
    keep(old.shapes.length);

    const starts = new Int32Array(shapes.length + 1);
    shapes.forEach((shape, line) => {
      starts[line + 1] = starts[line] + this.traitsOf(shape).series.length;
    });
    const numbers = new Int32Array(starts[shapes.length]);
    /** @type {number[][]} */
    const renamed = [[], [], []];
    const [shift, last] = [[0, 0, 0], [0, 0, 0]];
    let zeros = reader.next();
    for (let line = 0, at = 0; line < shapes.length; line++) {
      let from = kept[line] < 0 ? -1 : old.starts[kept[line]];
      for (const series of this.traitsOf(shapes[line]).series) {
        let value = 0;
        if (zeros-- === 0) {
          const zigzag = reader.next();
          value = zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2;
          zeros = reader.next();
        }
        if (from < 0) {
          value += last[series];
        } else {
          const before = old.numbers[from++];
          const known = renamed[series][before];
          value = known === undefined ? before + (shift[series] += value) : known + value;
          renamed[series][before] = value;
        }
        numbers[at++] = last[series] = value;
      }
    }
    return { shapes: Int32Array.from(shapes), kept: Int32Array.from(kept), starts, numbers };
  }

  /** @param {Listing} text @param {number} line */
  line(text, line) {
    let at = text.starts[line];
    return this.shapes[text.shapes[line]].replace(SLOTS, () => String(text.numbers[at++]));
  }

  /** The whole text of `entry`. @param {Entry} entry */
  print(entry) {
    const text = this.text(entry);
    return Array.from(text.shapes, (_, line) => `${this.line(text, line)}\n`).join("");
  }

  /**
   * Goes through the edits of `entry` without decoding it. `onHunk` gets the number of lines that
   * each hunk keeps and then removes, and `onAdded` the shape of each line that it adds.
   * @param {Entry} entry
   * @param {(kept: number, removed: number) => void} onHunk
   * @param {(shape: number) => void} onAdded
   */
  scan(entry, onHunk, onAdded) {
    const reader = new Reader(this.bytes, entry.offset);
    for (let hunks = entry.offset && reader.next(); hunks; hunks--) {
      onHunk(reader.next(), reader.next());
      for (let added = reader.next(); added; added--) onAdded(reader.next());
    }
  }

  /** The entries that add or remove a line which holds `query`, in lower case. @param {string} query */
  touchingText(query) {
    const wanted = query.replace(/([%!#])\d+/g, (_, sigil) => sigil + String.fromCharCode(SIGILS.indexOf(sigil) + 1));
    return this.touching(this.shapes.map((shape) => shape.toLowerCase().includes(wanted)));
  }

  /** The entries that add or remove a line of a shape that `matches`. @param {boolean[]} matches */
  touching(matches) {
    /** @type {Set<Entry>} */
    const found = new Set();
    for (const unit of matches.includes(true) ? journal.units : []) {
      /** Only the places of the lines that match are followed from version to version. @type {number[]} */
      let places = [];
      for (const entry of unit.entries) {
        /** @type {number[]} */
        const moved = [];
        let [oldLine, newLine, next] = [0, 0, 0];
        /** @param {number} kept @param {number} removed */
        const onHunk = (kept, removed) => {
          while (places[next] < oldLine + kept) moved.push(places[next++] + newLine - oldLine);
          [oldLine, newLine] = [oldLine + kept + removed, newLine + kept];
          for (; places[next] < oldLine; next++) found.add(entry);
        };
        this.scan(entry, onHunk, (shape) => {
          if (matches[shape]) {
            moved.push(newLine);
            found.add(entry);
          }
          newLine++;
        });
        onHunk(Infinity, 0);
        places = moved;
        if (entry.why === "removed" && places.length) found.add(entry);
      }
    }
    return found;
  }
}

/** The changes without text that the diff of `entry` covers too. @param {Entry} entry */
function missedBefore(entry) {
  return entry.unit.entries.filter((each) => each.why === "missed" && each.index < entry.index && each.previous === entry.previous);
}

/** The latest entry of `unit` that has text and comes no later than the event `at`. @param {Unit} unit @param {number} at */
function versionAt(unit, at) {
  return unit.entries.findLast((entry) => entry.offset && entry.at <= at);
}
