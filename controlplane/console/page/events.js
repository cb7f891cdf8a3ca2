import * as api from "./api.js";
import { badge, html, labelled, setText } from "./dom.js";
import { Finder } from "./finder.js";
import { count, moment, name, word } from "./format.js";
import { Table } from "./table.js";

/** @type {Record<string, string>} */
const TONES = { joined: "good", resumed: "good", left: "", interrupted: "wary", refused: "bad" };

/** @returns {Table<api.MemberEvent>} */
export const eventTable = () =>
  new Table("Events", (/** @type {api.MemberEvent} */ event) => event.time + event.remoteAddress + event.kind, {
    Time: (event) => moment(event.time),
    Event: (event) => badge(word(event.kind), TONES[word(event.kind)]),
    Player: (event) => name(event.player),
    Network: (event) => name(event.network),
    Address: (event) => event.address,
    From: (event) => event.remoteAddress,
    Cause: (event) => event.cause && name(event.cause),
  });

/** @type {import("./main.js").Opener} */
export function events({ refresh }) {
  const finder = new Finder("Search by player, network, address or cause", refresh);
  const onlyRefusals = html("input", { type: "checkbox" });
  onlyRefusals.addEventListener("change", refresh);
  const missing = html("p", { class: "problem", role: "status" });
  const table = eventTable();
  return {
    children: [
      html("div", { class: "tools" }, finder.search, labelled("Only refusals", onlyRefusals)),
      missing,
      html("div", { class: "card" }, table.element),
    ],
    async load() {
      const { events, unreachableRelays } = await api.events({
        search: finder.search.value,
        onlyRefusals: onlyRefusals.checked,
      });
      return () => {
        setText(
          missing,
          unreachableRelays ? `The events of ${count(unreachableRelays, "unreachable relay")} are missing.` : "",
        );
        table.show(events, finder.empty("The running relays have nothing to tell."));
      };
    },
  };
}
