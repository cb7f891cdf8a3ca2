import { volume } from "./format.js";

/** @typedef {import("./api.js").Relay} Relay */
/** @typedef {{ sent: number, received: number, datagrams: number }} Rates per second */
/** @typedef {{ time: number, traffic: Record<string, number>, drops: Record<string, number> }} Sample */

const SPAN_MS = 5 * 60_000;

/** The relays' counters as rates, since the page was opened. Each relay's are taken apart, as relays come and go. */
export class History {
  /** @type {Relay[]} */
  relays = [];
  /** @type {Map<string, Rates>} by relay */
  rates = new Map();
  /** @type {Sample[]} */
  samples = [];
  #time = 0;

  /** @param {Relay[]} relays */
  add(relays) {
    const time = performance.now();
    const seconds = (time - this.#time) / 1000;
    const earlier = new Map(this.relays.map((relay) => [relay.id, relay]));
    /** @type {Sample} */
    const sample = { time, traffic: { "from players": 0, "to players": 0 }, drops: {} };
    this.rates.clear();
    for (const { id, sent, received, drops } of relays) {
      const was = earlier.get(id);
      if (!sent || !received || !was?.sent || !was.received) continue;
      const rates = {
        sent: (volume(sent) - volume(was.sent)) / seconds,
        received: (volume(received) - volume(was.received)) / seconds,
        datagrams: (Number(sent.datagrams) - Number(was.sent.datagrams)) / seconds,
      };
      this.rates.set(id, rates);
      sample.traffic["from players"] += rates.sent;
      sample.traffic["to players"] += rates.received;
      for (const [reason, total] of Object.entries(drops)) {
        const more = Number(total) - Number(was.drops[reason] ?? 0);
        if (more) sample.drops[reason] = (sample.drops[reason] ?? 0) + more / seconds;
      }
    }
    if (this.rates.size) this.samples = [...this.samples.filter((old) => time - old.time < SPAN_MS), sample];
    this.relays = relays;
    this.#time = time;
  }
}
