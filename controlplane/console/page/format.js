// Puts values into words.

import { html } from "./dom.js";

/**
 * Shows a name that somebody else chose. What would be invisible, or turn the text around it, is spelt out.
 * @param {string} text
 */
export function name(text) {
  const spelt = text.replace(/[\p{Cc}\p{Bidi_Control}\u200b\ufeff]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
  return text ? html("bdi", {}, spelt) : html("span", { class: "faint" }, "(none)");
}

const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @type {(n: number) => string} */
export const number = (n) => (n < 100 ? short.format(n) : Math.round(n).toLocaleString("en"));

/** @type {(n: number, thing: string) => string} */
export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${short.format(n / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @type {(n: number) => string} */
export const byteRate = (n) => `${bytes(Math.round(n))}/s`;

/** @type {(traffic: import("./api.js").Traffic) => number} */
export const volume = (traffic) => Number(traffic.datagramBytes) + Number(traffic.streamBytes);

/** @param {string} since */
export function age(since) {
  const minutes = Math.max(Date.now() - Date.parse(since), 0) / 60_000;
  if (minutes < 1) return "< 1 min";
  if (minutes < 120) return `${Math.floor(minutes)} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

/** @param {string} time */
export function moment(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/**
 * Turns an enum's value such as PATH_UDP into "udp".
 * @param {string} value
 */
export const word = (value) => value.slice(value.lastIndexOf("_") + 1).toLowerCase();
