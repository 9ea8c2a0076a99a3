// All that the page knows of the server. Only the server's messages change it, over the tab's one connection.

import { parseJson, Refusal, request, token } from "./api.js";
import { batch, signal, useEffect, useMemo } from "./libraries.js";
import { startTurn, withEvent } from "./turns.js";

/** @template T @typedef {import("@preact/signals").Signal<T>} Signal */
/** @typedef {{ status: number, body: any }} View */
/** @typedef {{ cid: string, from: number | null, turns: number }} Followed */
/** @typedef {{ cid: string, earlier: number, turns: Signal<import("./turns.js").Turn>[] }} Conversation */

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 2000;
/** The server says something every ten seconds. */
const LONGEST_SILENCE = 30_000;

/** `locked` means that the server wants a token that the page lacks. */
export const link = signal(/** @type {"starting" | "up" | "down" | "locked"} */ ("starting"));
export const isOwner = signal(false);
/** Why a view could not be loaded. The server goes on trying. */
export const trouble = signal(/** @type {string | undefined} */ (undefined));
export const conversation = signal(/** @type {Conversation | null} */ (null));

/** @type {Map<string, { users: number, view: Signal<View | undefined> }>} */
const views = new Map();
/** @type {Followed | null} */
let followed = null;
/** The followed conversation, which is shown once it has all that was stored when it was opened. */
let reading = /** @type {{ earlier: number, shownAt: number, seq: number, turns: Map<number, Conversation["turns"][0]> } | null} */ (null);
/** @type {WebSocket | null} */
let socket = null;
let [asked, isAskingSoon] = [0, false];
/** @type {Map<number, () => void>} */
const waiting = new Map();
let tryAgainNow = () => {};

/** The answer of a GET route, kept up to date. It is undefined until the first comes. @type {(address: string | false) => View | undefined} */
export function useAnswer(address) {
  const entry = useMemo(() => (address ? (views.get(address) ?? views.set(address, { users: 0, view: signal() }).get(address)) : undefined), [address]);
  useEffect(() => {
    if (!entry || !address) return;
    views.set(address, entry);
    entry.users++;
    askSoon();
    return () => {
      entry.users--;
      askSoon();
    };
  }, [entry]);
  return entry?.view.value;
}

/** Its body, unless it is a failure. @type {(address: string | false) => any} */
export function useView(address) {
  const view = useAnswer(address);
  return view?.status === 200 ? view.body : undefined;
}

/** Follows a conversation, from `turns` before the turn `from` or before its end. @type {(wanted: Followed | null) => void} */
export function follow(wanted) {
  followed = wanted;
  if (conversation.peek()?.cid !== wanted?.cid) [conversation.value, reading] = [null, null];
  askSoon();
}

/** Resolves once every view has what the server knows now. @type {() => Promise<void>} */
export function refreshed() {
  tryAgainNow();
  if (socket?.readyState !== WebSocket.OPEN) return Promise.resolve();
  ask();
  return new Promise((resolve) => waiting.set(asked, resolve));
}

/** As after a new token. */
export function reconnect() {
  socket?.close();
  tryAgainNow();
}

export async function stayConnected() {
  for (let pause = FIRST_PAUSE; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    try {
      // A browser does not say why a WebSocket was refused.
      await request("GET", "/healthz");
      const offered = token();
      const wasUp = await listen();
      if (wasUp) pause = FIRST_PAUSE;
      if (offered !== token()) continue;
      link.value = "down";
    } catch (error) {
      link.value = error instanceof Refusal && error.status === 401 ? "locked" : "down";
    }
    await new Promise((resolve) => setTimeout((tryAgainNow = () => resolve(null)), pause));
  }
}

/** Resolves as the connection ends, with whether anything came over it. @type {() => Promise<boolean>} */
function listen() {
  const own = (socket = new WebSocket(`${location.origin.replace("http", "ws")}/live`, token()));
  return new Promise((resolve) => {
    let wasUp = false;
    const end = () => {
      clearTimeout(silence);
      own.onmessage = own.onclose = null;
      own.close();
      settle(Infinity);
      resolve(wasUp);
    };
    let silence = setTimeout(end, LONGEST_SILENCE);
    own.onopen = ask;
    own.onclose = end;
    own.onmessage = ({ data }) => {
      clearTimeout(silence);
      [silence, wasUp] = [setTimeout(end, LONGEST_SILENCE), true];
      batch(() => take(parseJson(data)));
    };
  });
}

function askSoon() {
  if (!isAskingSoon) setTimeout(ask);
  isAskingSoon = true;
}

function ask() {
  isAskingSoon = false;
  for (const [address, entry] of views) {
    if (entry.users > 0) continue;
    views.delete(address);
    entry.view.value = undefined;
  }
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ id: ++asked, watch: [...views.keys()], follow: followed }));
}

/** @type {(through: number) => void} */
function settle(through) {
  for (const [id, resolve] of waiting) if (id <= through && waiting.delete(id)) resolve();
}

/** @type {(message: any) => void} */
function take(message) {
  if (message.type === "views") {
    [link.value, isOwner.value] = ["up", message.is_owner];
    for (const [address, view] of Object.entries(message.views)) {
      const entry = views.get(address);
      if (entry) entry.view.value = view;
    }
    trouble.value = [...views.values()].map(({ view }) => view.peek()).find((view) => view && view.status >= 500)?.body.message;
    settle(message.id);
  } else if (message.type === "start") {
    const isWanted = ["cid", "from", "turns"].every((key) => message.follow[key] === /** @type {any} */ (followed)?.[key]);
    reading = isWanted ? { earlier: message.earlier, shownAt: message.last_seq, seq: message.after, turns: new Map() } : null;
    takeEvents([], true);
  } else if (message.type === "events") {
    takeEvents(message.events, reading !== null && reading.seq < reading.shownAt);
  }
}

/** @type {(events: import("./turns.js").NeoEvent[], isNew: boolean) => void} */
function takeEvents(events, isNew) {
  if (!reading || !followed) return;
  const { turns } = reading;
  const before = turns.size;
  for (const event of events) {
    const turn = turns.get(event.turn);
    if (turn) turn.value = withEvent(turn.peek(), event, event.seq > reading.seq);
    else if (event.topic === "user") turns.set(event.turn, signal(startTurn(event)));
    const rewound = event.topic === "rewound" && turns.get(event.data.turn);
    if (rewound) rewound.value = { ...rewound.peek(), isRewound: true };
    reading.seq = event.seq;
  }
  if (reading.seq >= reading.shownAt && (isNew || turns.size > before)) {
    conversation.value = { cid: followed.cid, earlier: reading.earlier, turns: [...turns.values()] };
  }
}
