// A list of which one item is chosen, by a click or by the keys. It makes only the rows in sight.

const ROW_HEIGHT = 22;

/** @template T */
class List {
  /** @type {T[]} */
  items = [];
  /** @type {T | null | undefined} */
  chosen;
  /** What is shown if there are no items. @type {Child} */
  empty;

  /**
   * @param {HTMLElement} element
   * @param {(item: T) => HTMLElement} makeRow
   * @param {(item: T, event: MouseEvent | KeyboardEvent) => void} choose
   */
  constructor(element, makeRow, choose) {
    this.element = element;
    this.makeRow = makeRow;
    this.choose = choose;
    element.role = "listbox";
    element.tabIndex = -1;
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("keydown", (event) => this.onKey(event));
    // A shift-click would otherwise select the text between two rows.
    element.addEventListener("mousedown", (event) => event.shiftKey && event.preventDefault());
    element.addEventListener("click", (event) => {
      const at = this.indexAt(event);
      if (at >= 0) choose(this.items[at], event);
    });
    new ResizeObserver(() => this.draw()).observe(element);
  }

  /** Browsers cap an element's height, so a very long list scrolls more than a pixel a pixel. */
  get stretch() {
    return Math.max(1, (this.items.length * ROW_HEIGHT - this.element.clientHeight) / 8e6);
  }

  /** The index of the row at which `event` happened, or -1. @param {Event} event */
  indexAt(event) {
    return Number(/** @type {HTMLElement} */ (event.target).closest(".row")?.getAttribute("data-at") ?? -1);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT);
    /** @type {Record<string, number>} */
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity, Enter: 0, " ": 0 };
    if (!(event.key in moves) || !this.items.length || event.altKey) return;
    event.preventDefault();
    const at = this.indexAt(event);
    this.step(moves[event.key], event, at >= 0 ? at : undefined);
  }

  /** Chooses the item that is `by` rows further on. @param {number} by @param {KeyboardEvent} event */
  step(by, event, from = this.items.indexOf(/** @type {T} */ (this.chosen))) {
    if (this.items.length) this.choose(this.items[Math.max(0, Math.min(this.items.length - 1, from + by))], event);
  }

  /** Shows `items`, with the chosen one in sight. @param {T[]} items @param {T | null | undefined} chosen */
  show(items, chosen) {
    const isNew = items !== this.items || chosen !== this.chosen;
    this.items = items;
    this.chosen = chosen;
    this.draw();
    const { element, stretch } = this;
    const top = items.indexOf(/** @type {T} */ (chosen)) * ROW_HEIGHT;
    const offset = top - element.scrollTop * stretch;
    if (isNew && top >= 0 && (offset < 0 || offset > element.clientHeight - ROW_HEIGHT)) {
      element.scrollTop = (top - element.clientHeight / 2) / stretch;
      this.draw();
    }
  }

  draw() {
    const { element, items, stretch } = this;
    const [sight, hadFocus] = [element.clientHeight, element.contains(document.activeElement)];
    const height = Math.max(0, sight + (items.length * ROW_HEIGHT - sight) / stretch);
    const top = Math.min(element.scrollTop, Math.max(0, height - sight));
    const first = Math.floor((top * stretch) / ROW_HEIGHT);
    const shown = items.slice(first, first + Math.ceil(sight / ROW_HEIGHT) + 1);
    const chosen = shown.indexOf(/** @type {T} */ (this.chosen));
    const rows = shown.map((item, at) => {
      const row = this.makeRow(item);
      row.classList.add("row");
      row.classList.toggle("chosen", at === chosen);
      // Tab stops at one row of the list, and the arrow keys move from there.
      Object.assign(row, { role: "option", ariaSelected: at === chosen, tabIndex: at === Math.max(0, chosen) ? 0 : -1 });
      row.dataset.at = String(first + at);
      row.style.top = `${(first + at) * ROW_HEIGHT - top * (stretch - 1)}px`;
      return row;
    });
    const spacer = items.length ? el("div", { style: `height: ${height}px` }) : el("p", "empty", this.empty);
    element.replaceChildren(spacer, ...rows);
    if (hadFocus) (rows[chosen] ?? element).focus({ preventScroll: true });
  }
}
