import * as api from "./api.js";
import { badge, button, confirm, html } from "./dom.js";
import { Finder } from "./finder.js";
import { age, bytes, count, name, number, volume, word } from "./format.js";
import { networkLink } from "./networks.js";
import { Table } from "./table.js";

/** @type {import("./main.js").Opener} */
export function members({ history, parameters, refresh, tell }) {
  const network = parameters.get("network");
  const finder = new Finder("Search by player, network or address", refresh);

  /** @type {(member: api.Member, verb: string, consequence: string, act: () => Promise<string>) => HTMLElement} */
  const action = (member, verb, consequence, act) => {
    const question = () => [`${verb} `, html("b", {}, name(member.player)), ` at ${member.address}? ${consequence}`];
    const ask = () => confirm(verb, question(), () => act().then(tell)).then(refresh);
    return button(verb, ask, { "aria-label": `${verb} ${member.player}` });
  };
  /** @param {api.Member} member */
  const actions = (member) => {
    const disconnect = () => api.disconnect(member.id).then(() => "Disconnected.");
    const revoke = () =>
      api
        .revoke({ subject: member.subject })
        .then(({ disconnected }) => `Revoked, and disconnected ${count(disconnected, "member")}.`);
    return html(
      "span",
      { class: "actions" },
      action(member, "Disconnect", "They can join this network again after a minute.", disconnect),
      member.subject && action(member, "Revoke", "Every ticket that they have been given so far becomes void.", revoke),
    );
  };

  /** @type {Table<api.Member>} */
  const table = new Table("Members", (member) => member.id, {
    Player: (member) =>
      html(
        "span",
        {},
        name(member.player),
        html("small", {}, member.subject === member.player || !member.subject ? "" : name(member.subject)),
      ),
    Network: (member) => networkLink(member.network),
    Address: (member) => html("span", {}, member.address, html("small", {}, member.remoteAddress)),
    Relay: (member) =>
      html(
        "span",
        {},
        name(history.relays.find(({ id }) => id === member.relay)?.name ?? ""),
        html("small", {}, member.relay),
      ),
    Path: path,
    "Round trip": ({ roundTrip }) => (roundTrip ? `${number(Number.parseFloat(roundTrip) * 1000)} ms` : "–"),
    Sent: ({ sent }) => (sent ? bytes(volume(sent)) : "–"),
    Received: ({ received }) => (received ? bytes(volume(received)) : "–"),
    "Here for": (member) => age(member.since),
    Actions: actions,
  });
  const filter =
    network === null
      ? ""
      : html("p", {}, "In ", html("b", {}, name(network)), " only. ", html("a", { href: "#members" }, "Show all"));
  return {
    children: [
      filter,
      html("div", { class: "tools" }, finder.search, finder.pages),
      html("div", { class: "card" }, table.element),
    ],
    async load() {
      const page = await api.members({ ...finder.query, network });
      return () => {
        finder.show(page, "member");
        table.show(page.members, finder.empty("Nobody is playing. Invite somebody under Tickets."));
      };
    },
  };
}

/** @param {api.Member} member */
function path({ away, path, encrypted }) {
  if (away) return badge("away", "wary");
  if (path === "PATH_UNSPECIFIED") return "–";
  return html("span", {}, word(path).toUpperCase(), html("small", {}, encrypted ? "encrypted" : "clear"));
}
