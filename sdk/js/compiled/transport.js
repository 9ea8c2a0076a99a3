// Puts Neo's `fetch` in place of the engine's, which follows no redirect, leaks handles, and can crash on a
// response that comes in pieces.

import { handle } from "wasi:http/outgoing-handler@0.2.12";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.12";

import makeFetch from "../fetch.js";
import { failure, payloadOf, release } from "./bindings.js";

const WRITE_BYTES = 4096;
const READ_BYTES = 1n << 20n;
/** The engine's loop cannot wait on a handle of ours, so a timer looks, at most this far apart. */
const LONGEST_PAUSE_MS = 10;

/** @type {Set<number>} */
const waiting = new Set();
let lastId = 0;

/** @param {string} method @param {URL} url @param {string[][]} headers @param {Uint8Array} content */
function send(method, url, headers, content) {
  const all = content.length > 0 ? [...headers, ["content-length", String(content.length)]] : headers;
  const request = new OutgoingRequest(Fields.fromList(all.map(([name, value]) => [name, new TextEncoder().encode(value)])));
  request.setMethod({ tag: "other", val: method });
  const scheme = url.protocol.slice(0, -1);
  request.setScheme(/^https?$/.test(scheme) ? { tag: scheme.toUpperCase() } : { tag: "other", val: scheme });
  request.setAuthority(url.host);
  request.setPathWithQuery(url.pathname + url.search);
  const body = request.body();
  const [pending, stream] = [handle(request, undefined), body.write()];
  try {
    try {
      for (let start = 0; start < content.length; start += WRITE_BYTES) {
        stream.blockingWriteAndFlush(content.slice(start, start + WRITE_BYTES));
      }
    } finally {
      release(stream);
    }
    OutgoingBody.finish(body, undefined);
  } catch (error) {
    // A refused request closes its body, and the response says why.
    if (!payloadOf(error)) throw error;
  }
  return pending;
}

/** @param {any} response @returns {[{status: number, headers: string[][]}, Uint8Array]} */
function receive(response) {
  const [fields, body] = [response.headers(), response.consume()];
  const stream = body.stream();
  /** @type {[string, Uint8Array][]} */
  const entries = fields.entries();
  const head = { status: response.status(), headers: entries.map(([name, value]) => [name, String.fromCharCode(...value)]) };
  const pieces = [];
  try {
    for (;;) pieces.push(stream.blockingRead(READ_BYTES));
  } catch (error) {
    if (payloadOf(error)?.tag !== "closed") throw error;
  } finally {
    release(stream, body, fields, response);
  }
  const whole = new Uint8Array(pieces.reduce((length, piece) => length + piece.length, 0));
  pieces.reduce((start, piece) => (whole.set(piece, start), start + piece.length), 0);
  return [head, whole];
}

/** @param {string} what @param {unknown} error */
function explained(what, error) {
  const code = payloadOf(error);
  if (code?.tag === "HTTP-request-denied") return failure("denied", `${what} failed: it was denied`);
  return failure("failed", `${what} failed: ${typeof code?.val === "string" ? code.val : (code?.tag ?? error)}`);
}

/** @type {import("neo:host").Transport} */
const transport = {
  startRequest(method, url, headers, content, callback) {
    const id = ++lastId;
    const exchange = async () => {
      const pending = send(method, new URL(url), headers, content);
      const arrival = pending.subscribe();
      for (let pause = 0; waiting.has(id) && !arrival.ready(); pause = Math.min(pause + 1, LONGEST_PAUSE_MS)) {
        await new Promise((resume) => setTimeout(resume, pause));
      }
      const outcome = pending.get();
      release(arrival, pending);
      if (outcome?.val.tag === "err") throw { payload: outcome.val.val };
      if (waiting.delete(id)) callback(undefined, ...receive(outcome.val.val));
    };
    waiting.add(id);
    exchange().catch((error) => callback(explained(`${method} ${url}`, error), { status: 0, headers: [] }, null));
    return id;
  },
  cancel: (id) => void waiting.delete(id),
};

Object.assign(globalThis, makeFetch(transport));
