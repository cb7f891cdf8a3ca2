// The JSON API, as proto/lanyard/v1 defines it. 64-bit numbers come as strings.

/** @typedef {{ datagrams: string, datagramBytes: string, streamBytes: string }} Traffic */
/**
 * @typedef {{ id: string, name: string, state: string, members: number, maxMembers: number, since: string,
 *   sent: Traffic?, received: Traffic?, drops: Record<string, string> }} Relay
 */
/** @typedef {{ name: string, members: number, since: string }} Network */
/**
 * @typedef {{ id: string, network: string, address: string, player: string, subject: string, ticketId: string,
 *   relay: string, since: string, encrypted: boolean, away: boolean, path: string, remoteAddress: string,
 *   sent: Traffic?, received: Traffic?, roundTrip: string? }} Member
 */
/**
 * @typedef {{ time: string, kind: string, network: string, player: string, address: string, remoteAddress: string,
 *   cause: string }} MemberEvent
 */
/** @typedef {{ nextPageToken: string, totalSize: number }} Paged */
/** @typedef {Record<string, string | number | boolean | null>} Query */

const TIMEOUT_MS = 10_000;

/** The key is wrong, deleted, or not an admin's. */
export class Refused extends Error {}

/** The key lasts as long as the tab. */
export const key = {
  get: () => sessionStorage.getItem("key"),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("key", value),
  forget: () => sessionStorage.removeItem("key"),
};

/**
 * @template T
 * @param {string} path
 * @param {object} [body] which makes it a POST
 * @returns {Promise<T>}
 */
async function call(path, body) {
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${key.get()}` },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("the control plane does not answer");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const message = answer?.message ?? `the server answered with status ${response.status}`;
  throw response.status === 401 || response.status === 403 ? new Refused(message) : new Error(message);
}

/**
 * @template T
 * @param {string} name
 * @param {Query} query
 * @returns {Promise<T>}
 */
function list(name, query) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  return call(`${name}?${new URLSearchParams(given.map(([field, value]) => [field, String(value)]))}`);
}

/** @returns {Promise<{ relays: Relay[] }>} */
export const relays = () => list("relays", { pageSize: 1000 });

/** @type {(query: Query) => Promise<Paged & { networks: Network[] }>} */
export const networks = (query) => list("networks", query);

/** @type {(query: Query) => Promise<Paged & { members: Member[] }>} */
export const members = (query) => list("members", query);

/** @type {(query: Query) => Promise<{ events: MemberEvent[], unreachableRelays: number }>} */
export const events = (query) => list("events", query);

/** @type {(id: string) => Promise<object>} */
export const disconnect = (id) => call(`members/${id}:disconnect`, {});

/** @type {(which: { id: string } | { subject: string }) => Promise<{ disconnected: number }>} */
export const revoke = (which) => call("tickets:revoke", which);

/** @type {(request: object) => Promise<{ id: string, ticket: string, invite: string, config: string, expiresAt: string }>} */
export const issue = (request) => call("tickets", request);
