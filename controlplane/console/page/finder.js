import { button, html, setText } from "./dom.js";
import { count, number } from "./format.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;

/** A list's search box and pages. The server does both, so a browser never holds more than a page. */
export class Finder {
  /** @type {string[]} the tokens of the pages up to the one that is shown, after the first */
  #trail = [];
  #next = "";
  #position = html("span", { role: "status" });
  #back;
  #forward;

  /**
   * @param {string} hint
   * @param {() => void} changed
   */
  constructor(hint, changed) {
    this.search = html("input", { type: "search", placeholder: hint, "aria-label": hint, "aria-keyshortcuts": "/" });
    let timer = 0;
    this.search.addEventListener("input", () => {
      this.#trail = [];
      this.#next = "";
      clearTimeout(timer);
      timer = setTimeout(changed, TYPING_PAUSE_MS);
    });
    this.#back = button("Previous", () => this.#trail.pop() && changed());
    this.#forward = button("Next", () => {
      if (!this.#next) return;
      this.#trail.push(this.#next);
      this.#next = "";
      changed();
    });
    this.pages = html("div", { class: "pages", hidden: "" }, this.#position, this.#back, this.#forward);
  }

  get query() {
    return { search: this.search.value, pageSize: PAGE_SIZE, pageToken: this.#trail.at(-1) ?? null };
  }

  /**
   * @param {import("./api.js").Paged} page
   * @param {string} thing
   */
  show(page, thing) {
    this.#next = page.nextPageToken;
    const paged = this.#trail.length > 0 || this.#next !== "";
    setText(
      this.#position,
      count(page.totalSize, thing) + (paged ? `, page\u00a0${number(this.#trail.length + 1)}` : ""),
    );
    this.pages.hidden = !paged && page.totalSize === 0;
    this.#back.hidden = this.#forward.hidden = !paged;
    this.#back.ariaDisabled = String(this.#trail.length === 0); // a disabled button would lose the focus
    this.#forward.ariaDisabled = String(!this.#next);
  }

  /** @param {string} otherwise what to say of a list that is empty without a search */
  empty(otherwise) {
    if (this.#trail.length) return "Nothing is left on this page.";
    return this.search.value.trim() ? "Nothing matches that search." : otherwise;
  }
}
