// What belongs to this tab alone: where it is, and what has been typed and not yet sent.

import { path } from "./api.js";
import { effect, signal } from "./libraries.js";

/** @type {() => string[]} */
function readRoute() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

/** The names in the address after `#/`. */
export const route = signal(readRoute());
addEventListener("hashchange", () => (route.value = readRoute()));

/** @type {(cid: string, turn?: number | null) => string} */
export const chatAddress = (cid, turn) => (turn ? path`#/c/${cid}/${turn}` : path`#/c/${cid}`);

/** @type {(name: string) => string} */
export const neuroAddress = (name) => path`#/neuros/${name}`;

/** @type {Map<string, import("@preact/signals").Signal<any>>} */
const values = new Map();

/** A value that outlives the screen that shows it. @type {(key: string, initial?: any) => import("@preact/signals").Signal<any>} */
export function kept(key, initial) {
  const value = values.get(key) ?? signal(initial);
  values.set(key, value);
  return value;
}

/** Likewise, for what was typed, which outlives a reload too. @type {typeof kept} */
export function draft(key, initial) {
  if (values.has(key)) return kept(key);
  const value = kept(key, JSON.parse(sessionStorage.getItem(key) ?? "null") ?? initial);
  effect(() => {
    try {
      sessionStorage.setItem(key, JSON.stringify(value.value));
    } catch {
      // It is too long for the browser, and an older text must not come back in its place.
      sessionStorage.removeItem(key);
    }
  });
  return value;
}
