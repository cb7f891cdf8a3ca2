import { html, setText } from "./dom.js";

/**
 * A table that is updated in place, so that focus and selections outlast a refresh.
 * @template T
 */
export class Table {
  #columns;
  #keyOf;
  #body = html("tbody");
  #table;
  #note = html("p", { class: "empty" }, "Loading…");
  /** @type {Map<string, HTMLTableRowElement>} */
  #rows = new Map();

  /**
   * @param {string} title
   * @param {(item: T) => string} keyOf
   * @param {Record<string, (item: T) => import("./dom.js").Child>} columns by their headings
   */
  constructor(title, keyOf, columns) {
    this.#keyOf = keyOf;
    this.#columns = Object.entries(columns);
    const headings = html("tr", {}, ...Object.keys(columns).map((heading) => html("th", { scope: "col" }, heading)));
    this.#table = html("table", { "aria-label": title, hidden: "" }, html("thead", {}, headings), this.#body);
    this.element = html("div", { class: "table" }, this.#table, this.#note);
  }

  /**
   * @param {T[]} items
   * @param {string} ifEmpty
   */
  show(items, ifEmpty) {
    const wanted = new Map(items.map((item) => [this.#keyOf(item), item]));
    for (const [key, row] of this.#rows) {
      if (!wanted.has(key) && this.#rows.delete(key)) row.remove();
    }
    [...wanted].forEach(([key, item], i) => {
      const row = this.#rows.get(key) ?? html("tr");
      this.#rows.set(key, row);
      this.#fill(row, item);
      if (this.#body.children[i] !== row) this.#body.insertBefore(row, this.#body.children[i] ?? null);
    });
    this.#table.hidden = items.length === 0;
    setText(this.#note, items.length ? "" : ifEmpty);
  }

  /**
   * @param {HTMLTableRowElement} row
   * @param {T} item
   */
  #fill(row, item) {
    this.#columns.forEach(([heading, content], i) => {
      const cell = html("td", { "data-heading": heading }, content(item));
      const old = row.cells[i];
      if (!old) row.append(cell);
      else if (!old.isEqualNode(cell)) old.replaceWith(cell);
    });
  }
}
