import * as api from "./api.js";
import { html } from "./dom.js";
import { Finder } from "./finder.js";
import { age, name, number } from "./format.js";
import { Table } from "./table.js";

/** @type {(network: string) => HTMLElement} */
export const networkLink = (network) =>
  html("a", { href: `#members?${new URLSearchParams({ network })}` }, name(network));

/** @type {import("./main.js").Opener} */
export function networks({ refresh }) {
  const finder = new Finder("Search networks", refresh);
  /** @type {Table<api.Network>} */
  const table = new Table("Networks", (network) => network.name, {
    Network: (network) => networkLink(network.name),
    Members: (network) => number(network.members),
    "In use for": (network) => age(network.since),
  });
  return {
    children: [
      html("div", { class: "tools" }, finder.search, finder.pages),
      html("div", { class: "card" }, table.element),
    ],
    async load() {
      const page = await api.networks(finder.query);
      return () => {
        finder.show(page, "network");
        table.show(page.networks, finder.empty("A network shows here while somebody is in it."));
      };
    },
  };
}
