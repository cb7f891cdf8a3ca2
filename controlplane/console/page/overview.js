import * as api from "./api.js";
import { badge, card, html, setText } from "./dom.js";
import { eventTable } from "./events.js";
import { age, byteRate, name, number, word } from "./format.js";
import { graph } from "./graph.js";
import { Table } from "./table.js";

/** @type {Record<string, string>} */
const TONES = { serving: "good", draining: "wary", unreachable: "bad" };

/** @type {import("./main.js").Opener} */
export function overview({ history }) {
  const figures = Object.fromEntries(
    ["Members", "Networks", "Relays", "Datagrams/s"].map((title) => [title, html("dd", {}, "–")]),
  );
  const [traffic, drops] = [html("div"), html("div")];

  /** @type {(relay: api.Relay, format: (rates: import("./history.js").Rates) => string) => string} */
  const rate = (relay, format) => {
    const rates = history.rates.get(relay.id);
    return rates ? format(rates) : "–";
  };
  /** @type {Table<api.Relay>} */
  const relays = new Table("Relays", (relay) => relay.id, {
    Relay: (relay) => html("span", {}, name(relay.name), html("small", {}, relay.id)),
    State: (relay) => badge(word(relay.state), TONES[word(relay.state)]),
    Members: load,
    "Datagrams/s": (relay) => rate(relay, (rates) => number(rates.datagrams)),
    In: (relay) => rate(relay, (rates) => byteRate(rates.sent)),
    Out: (relay) => rate(relay, (rates) => byteRate(rates.received)),
    Dropped: (relay) => number(sum(Object.values(relay.drops).map(Number))),
    "Up for": (relay) => age(relay.since),
  });
  const events = eventTable();

  return {
    children: [
      html(
        "dl",
        { class: "figures" },
        ...Object.entries(figures).map(([title, value]) =>
          html("div", { class: "card" }, html("dt", {}, title), value),
        ),
      ),
      html("div", { class: "columns" }, card("Traffic", traffic), card("Drops by reason", drops)),
      card("Relays", relays.element),
      card("Latest events", events.element),
    ],
    async load() {
      const [networks, latest] = await Promise.all([api.networks({ pageSize: 1 }), api.events({ pageSize: 5 })]);
      return () => {
        setText(figures.Members, number(sum(history.relays.map((relay) => relay.members))));
        setText(figures.Networks, number(networks.totalSize));
        setText(figures.Relays, number(history.relays.length));
        setText(
          figures["Datagrams/s"],
          history.rates.size ? number(sum([...history.rates.values()].map((rates) => rates.datagrams))) : "–",
        );
        traffic.replaceChildren(
          graph(
            history.samples.map((s) => ({ time: s.time, values: s.traffic })),
            byteRate,
            "",
          ),
        );
        drops.replaceChildren(
          graph(
            history.samples.map((s) => ({ time: s.time, values: s.drops })),
            (n) => `${number(n)}/s`,
            "Nothing is being dropped.",
          ),
        );
        relays.show(history.relays, "No relay is running, so nobody can play.");
        events.show(latest.events, "Nobody has come yet.");
      };
    },
  };
}

/** @param {api.Relay} relay */
function load({ members, maxMembers }) {
  if (!maxMembers) return number(members);
  const meter = html("meter", { value: members, max: maxMembers, "aria-hidden": "true" });
  return html("span", {}, `${number(members)} of ${number(maxMembers)}`, meter);
}

/** @type {(numbers: number[]) => number} */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
