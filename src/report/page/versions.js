// Reads the versions that versions.rs and align.rs wrote. A unit's are decoded when first wanted.

const WHY = ["found", "changed", "unreported", "parent", "failed", "children", "missed", "too large", "no text"];
const SLOTS = /[\x01-\x03]/g;
const DEFINES = /^(\s*%\x01 =|\x01:)/;
/** How many decoded lines are kept. */
const MAX_CACHED = 4e6;

class Versions {
  constructor(shapes, bytes) {
    this.shapes = new TextDecoder("utf-8", { ignoreBOM: true }).decode(shapes).split("\n");
    this.series = this.shapes.map(() => null);
    this.bytes = bytes;
    this.cached = [];
    this.cachedLines = 0;
    /** Each has the latest entry with text before it as `previous`. */
    this.entries = [];
    this.byRun = new Map();
    let at = 0;
    for (const reader = new Reader(bytes); !reader.done; ) {
      const [unit, why, run] = [journal.units[reader.next()], WHY[reader.next()], reader.next() - 1];
      at += reader.next();
      const twin = this.entries[reader.next() - 1];
      const length = reader.next();
      const last = unit.entries.at(-1);
      const previous = last?.offset ? last : last?.previous;
      const entry = { index: this.entries.length, unit, why, run, at, previous, twin, offset: length && reader.at, text: null, tally: null };
      reader.at += length;
      unit.changes += why === "missed" || (Boolean(previous) && isListed(entry));
      unit.entries.push(entry);
      this.entries.push(entry);
      if (run >= 0 && why !== "parent") this.byRun.set(run, entry);
    }
  }

  /** The series of each number in a line of this shape. */
  seriesOf(shape) {
    return (this.series[shape] ??= (this.shapes[shape].match(SLOTS) ?? []).map((slot) => slot.charCodeAt(0) - 1));
  }

  /**
   * The lines of `entry`: their `shapes`, their `numbers` from `starts` on, and for each the line
   * of the previous version that it has `kept`, or -1.
   */
  text(entry) {
    const chain = [];
    let known = entry;
    for (; known && !known.text; known = known.previous) chain.push(known);
    let text = known?.text ?? { shapes: [] };
    for (const next of chain.reverse()) {
      text = next.text = this.decode(text, new Reader(this.bytes, next.offset));
      this.cached.push(next);
      this.cachedLines += text.shapes.length;
      while (this.cachedLines > MAX_CACHED && this.cached.length > 1) {
        const oldest = this.cached.shift();
        this.cachedLines -= oldest.text.shapes.length;
        oldest.text = null;
      }
    }
    return text;
  }

  decode(old, reader) {
    const [shapes, kept] = [[], []];
    let line = 0;
    const keep = (end) => {
      for (; line < end; line++) shapes.push(old.shapes[line]), kept.push(line);
    };
    for (let hunks = reader.next(); hunks; hunks--) {
      keep(line + reader.next());
      line += reader.next();
      for (let added = reader.next(); added; added--) shapes.push(reader.next()), kept.push(-1);
    }
    keep(old.shapes.length);

    const starts = new Int32Array(shapes.length + 1);
    shapes.forEach((shape, line) => (starts[line + 1] = starts[line] + this.seriesOf(shape).length));
    const numbers = new Int32Array(starts[shapes.length]);
    const [renamed, shift, last] = [[[], [], []], [0, 0, 0], [0, 0, 0]];
    let zeros = reader.next();
    for (let line = 0, at = 0; line < shapes.length; line++) {
      let from = kept[line] < 0 ? -1 : old.starts[kept[line]];
      for (const series of this.series[shapes[line]]) {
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

  line(text, line) {
    let at = text.starts[line];
    return this.shapes[text.shapes[line]].replace(SLOTS, () => text.numbers[at++]);
  }

  /** The whole text of `entry`. */
  print(entry) {
    const text = this.text(entry);
    return Array.from(text.shapes, (_, line) => `${this.line(text, line)}\n`).join("");
  }

  /** The entries that add or remove a line whose shape holds that of `query`, in lower case. */
  touching(query) {
    const wanted = query.replace(/([%!#])\d+/g, (_, sigil) => sigil + String.fromCharCode("%!#".indexOf(sigil) + 1));
    const matches = this.shapes.map((shape) => shape.toLowerCase().includes(wanted));
    const found = new Set();
    for (const unit of matches.includes(true) ? journal.units : []) {
      // Only the places of the lines that match are followed from version to version.
      let places = [];
      for (const entry of unit.entries.filter((entry) => entry.offset)) {
        const [reader, moved] = [new Reader(this.bytes, entry.offset), []];
        let [line, shift, next] = [0, 0, 0];
        for (let hunks = reader.next(); hunks; hunks--) {
          line += reader.next();
          while (places[next] < line) moved.push(places[next++] + shift);
          const [start, removed, added] = [line + shift, reader.next(), reader.next()];
          for (line += removed; places[next] < line; next++) found.add(entry);
          for (let at = 0; at < added; at++) if (matches[reader.next()]) moved.push(start + at), found.add(entry);
          shift += added - removed;
        }
        while (next < places.length) moved.push(places[next++] + shift);
        places = moved;
      }
    }
    return found;
  }
}

/** Whether the entry is a change of its own. A parent's text that catches up is not. */
function isListed(entry) {
  return entry.why === "missed" || (entry.offset > 0 && entry.why !== "children");
}

/** The changes without text that the diff of `entry` covers too. */
function missedBefore(entry) {
  return entry.unit.entries.filter((each) => each.why === "missed" && each.index < entry.index && each.previous === entry.previous);
}

/** The latest entry of `unit` that has text and comes no later than the event `at`. */
function versionAt(unit, at) {
  return unit.entries.findLast((entry) => entry.offset && entry.at <= at);
}
