import * as api from "./api.js";
import { button, card, form, html, labelled, messageOf, setText } from "./dom.js";
import { events } from "./events.js";
import { History } from "./history.js";
import { members } from "./members.js";
import { networks } from "./networks.js";
import { overview } from "./overview.js";
import { tickets } from "./tickets.js";

/**
 * @typedef {object} View
 * @property {import("./dom.js").Child[]} children
 * @property {() => Promise<() => void>} load asks the API, and returns what shows the answer unless that is outdated
 *
 * @typedef {{ history: History, parameters: URLSearchParams, refresh: () => void, tell: (news: string) => void }} Context
 * @typedef {(context: Context) => View} Opener
 */

/** @type {Record<string, Opener>} */
const VIEWS = { Overview: overview, Networks: networks, Members: members, Events: events, Tickets: tickets };
const REFRESH_MS = 2000;
const NEWS_MS = 6000;

const brand = () => html("span", { class: "brand" }, html("img", { src: "console/icon.svg", alt: "" }), "Lanyard");

/** @param {string} problem */
function signIn(problem) {
  api.key.forget();
  const input = html("input", { type: "password", required: "", autocomplete: "current-password" });
  const reason = html("p", { role: "alert", class: "problem" }, problem);
  const submit = async () => {
    reason.remove();
    if (/[^ -~]/.test(input.value.trim())) throw new Error("a key has only ASCII characters; copy it again");
    api.key.set(input.value.trim());
    await api.networks({ pageSize: 1 }).catch((error) => {
      api.key.forget();
      throw error;
    });
    new Console().run();
  };
  const hint = html("p", { class: "faint" }, "lanyard-server keeps its own in admin.key, in its data folder.");
  document.title = "Sign in · Lanyard";
  document.body.replaceChildren(
    html(
      "main",
      { class: "sign-in" },
      html("h1", {}, brand()),
      card("Sign in", form("Sign in", submit, labelled("Admin key", input), hint), reason),
    ),
  );
  input.focus();
}

/** The page while somebody is signed in. */
class Console {
  #history = new History();
  #signedIn = new AbortController();
  #links = Object.keys(VIEWS).map((title) => html("a", { href: `#${title.toLowerCase()}` }, title));
  #problem = html("p", { role: "alert", class: "banner" });
  #news = html("p", { role: "status", class: "news" });
  #newsTimer = 0;
  #main = html("main");
  /** @type {View | undefined} */
  #view;
  #loads = 0;

  async run() {
    const { signal } = this.#signedIn;
    const header = html(
      "header",
      {},
      brand(),
      html("nav", {}, ...this.#links),
      button("Sign out", () => this.#signOut("")),
    );
    document.body.replaceChildren(header, this.#problem, this.#main, this.#news);
    addEventListener("hashchange", () => this.#open().focus(), { signal });
    addEventListener("keydown", focusSearch, { signal });
    this.#open();
    while (!signal.aborted) {
      try {
        this.#history.add((await api.relays()).relays);
        if (!document.hidden) await this.#refresh();
      } catch (error) {
        this.#fail(error);
      }
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
  }

  /** Shows the view that the URL names, and returns its heading. */
  #open() {
    const [hash, query] = location.hash.split("?");
    const link = this.#links.find((link) => link.hash === hash) ?? this.#links[0];
    for (const other of this.#links) other.ariaCurrent = other === link ? "page" : null;
    const refresh = () => this.#refresh();
    this.#view = VIEWS[link.text]({
      history: this.#history,
      parameters: new URLSearchParams(query),
      refresh,
      tell: (news) => this.#tell(news),
    });
    const heading = html("h1", { tabindex: -1 }, link.text);
    this.#main.replaceChildren(heading, ...this.#view.children);
    document.title = `${link.text} · Lanyard`;
    if (this.#loads) refresh(); // the first needs the relays, and is left to run
    return heading;
  }

  async #refresh() {
    const load = ++this.#loads;
    try {
      const show = await this.#view?.load();
      if (load !== this.#loads) return;
      show?.();
      setText(this.#problem, "");
    } catch (error) {
      if (load === this.#loads) this.#fail(error);
    }
  }

  /** @param {unknown} error */
  #fail(error) {
    if (this.#signedIn.signal.aborted) return;
    if (error instanceof api.Refused) this.#signOut(`Signed out: ${error.message}.`);
    else setText(this.#problem, `This page is out of date: ${messageOf(error)}. Trying again…`);
  }

  /** @param {string} news */
  #tell(news) {
    this.#news.textContent = news;
    clearTimeout(this.#newsTimer);
    this.#newsTimer = setTimeout(() => this.#news.replaceChildren(), NEWS_MS);
  }

  /** @param {string} problem */
  #signOut(problem) {
    this.#signedIn.abort();
    signIn(problem);
  }
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLElement && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
}

if (api.key.get()) new Console().run();
else signIn("");
