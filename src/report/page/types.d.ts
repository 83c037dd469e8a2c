// The types that the page's scripts share. `Data` is what page.rs writes.

interface Data {
  command: string[];
  pipeline: string;
  only: string[];
  /** What a unit's size counts, in the plural. */
  measure: string;
  omissions: string[];
  error: string | null;
  graph: { nodes: GraphNode[]; edges: GraphEdge[] } | null;
  /** The graph as SVG and as DOT. */
  drawings: [string, string] | null;
  comparison: { pipelines: [string, string]; units: Difference[] } | null;
  journal: {
    passes: [name: string, role: string][];
    units: [name: string, level: string, side: number, isParent: boolean, title: string | null][];
    causes: [text: string, pass: string | null][];
    texts: string[];
    remarks: [run: number, pass: string, unit: string, sort: string, place: string, text: string][];
    droppedRemarks: number;
    events: number;
    dropped: number;
    runs: number;
    stream: string;
  };
  versions: {
    full: boolean;
    trusting: boolean;
    shapes: string;
    stream: string;
    symbols: string;
    sources: { paths: string[]; stream: string };
  };
}

interface GraphNode {
  name: string;
  kind: string;
  level: string;
  description: string;
  steps: number[];
}

interface GraphEdge {
  from: string;
  to: string;
  kind: string;
}

/** A unit that two pipelines leave different. Each pair has one member for each pipeline. */
interface Difference {
  name: string;
  level: string;
  sizes: (number | null)[];
  parting: ({ pass: string; entry: number | null } | null)[];
}

interface Unit {
  name: string;
  /** The name to show, which is demangled. */
  title: string;
  level: string;
  /** 1 for the second of two pipelines that are compared, and otherwise 0. */
  side: number;
  isParent: boolean;
  entries: Entry[];
}

/** One version of a unit, or a note on one whose text is missing. */
interface Entry {
  index: number;
  unit: Unit;
  why: string;
  /** The run that is to blame, or -1. */
  run: number;
  /** How many events came before it. */
  at: number;
  /** The latest earlier entry of the unit that has text. */
  previous: Entry | undefined;
  /** An earlier entry with the same fingerprint. */
  twin: Entry | undefined;
  /** Where its edits start in the stream, or 0 if it has no text. */
  offset: number;
  /** The unit's size, or -1, and by how much this entry changed it. */
  size: number;
  growth: number;
  text: Listing | null;
  tally: Tally | null;
}

/** The lines of one version. */
interface Listing {
  shapes: Int32Array;
  /** For each line, the line of the previous version that it keeps, or -1. */
  kept: Int32Array;
  /** The numbers in line N are those from `starts[N]` to `starts[N + 1]`. */
  starts: Int32Array;
  numbers: Int32Array;
  naming?: Naming;
}

/** What the numbers of one version stand for. */
interface Naming {
  /** As `numbers`, but no two functions share the number of a value. */
  ids: Int32Array;
  /** For each line, what has been added to the numbers of its values. */
  bases: Int32Array;
  /** By series and id: a hash of the definition, if the version has it. */
  definitions: number[][];
}

interface Tally {
  added: number;
  removed: number;
}

/** What the list of changes holds: an entry, or the number of a run that has none. */
type Item = Entry | number;

/** A row of a diff: the old line or -1, the new line or -1, and whether they differ. */
type DiffRow = [left: number, right: number, differs: boolean, onlyLeft?: boolean];

type Child = Node | string | false | 0 | null | undefined | Child[];

/** All that decides what the page shows. The address holds it. */
interface State {
  tab: string;
  /** The name of the only unit to show, and the text in the box that finds one. */
  unit: string | null;
  find: string;
  /** "0" or "1" to show only one of two pipelines. */
  side: string;
  query: string;
  /** The chosen item, and the one that it is compared with. */
  item: Item | null;
  base: Item | null;
  /** `TABLE:KEY`, for the row of a table whose members alone are listed. */
  subset: string;
  /** `FILE:LINE`, for the line of the source that is followed. */
  line: string;
  /** The values that are followed, as `ENTRY:NAME`, one on each line. */
  pins: string;
  table: string;
  /** How tables are sorted, as `TABLE.COLUMN.up` or `TABLE.COLUMN.down`, with commas between. */
  sort: string;
  /** `FROM,SPAN` of the timeline, or nothing for all of it. */
  zoom: string;
  /** The pass that the graph is about, and "near" or "whole" if the user chose a view. */
  focus: string;
  graph: string;
  all: boolean;
  whole: boolean;
  unified: boolean;
  exact: boolean;
  blame: boolean;
  timed: boolean;
  bare: boolean;
}

interface Column {
  heading: string;
  /** A column of figures has this, and its values are numbers. */
  format?: (value: number) => string;
}

interface TableRow {
  values: (string | number)[];
  /** What a click on the row does to the state. */
  open: () => Partial<State>;
}

interface Table {
  tab: string;
  title: string;
  about: () => string;
  /** What to say if it has no row, and no filter is the cause. */
  none: string;
  columns: () => Column[];
  rows: () => TableRow[];
  /** The column by which it is sorted at first, if that is not the last. */
  sortedBy?: number;
  /** The items behind the row with this key, and what to call them. */
  members?: (key: number) => { title: string; items: Item[] };
  /** A picture to show above it. */
  figure?: () => Child;
}

interface Uint8ArrayConstructor {
  fromBase64?: (text: string) => Uint8Array<ArrayBuffer>;
}
