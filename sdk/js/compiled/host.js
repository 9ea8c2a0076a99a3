// What `neo.js` stands on in a compiled neuro: Neo's WIT interfaces, and WASI's files.

import { prompt } from "neo:skill/assets@0.1.0";
import * as commands from "neo:skill/commands@0.1.0";
import * as conversation from "neo:skill/conversation@0.1.0";
import * as model from "neo:skill/model@0.1.0";
import * as store from "neo:skill/store@0.1.0";
import { getDirectories } from "wasi:filesystem/preopens@0.2.12";

import { failure, payloadOf, release } from "./bindings.js";

const CHUNK_BYTES = 1 << 20;
const FOLLOW = { symlinkFollow: true };
const DENIED = ["access", "not-permitted", "read-only"];

/** @param {string | Uint8Array} content */
const bytes = (content) => (typeof content === "string" ? new TextEncoder().encode(content) : content);
/** @param {Uint8Array} content */
const text = (content) => new TextDecoder().decode(content);
/** @param {string} path */
const relative = (path) => path.replace(/^\/+/, "") || ".";

/**
 * Throws a failure of Neo's, or an error code about the path that comes first, as an error with a `kind`.
 * @template {unknown[]} A
 * @template R
 * @param {(...values: A) => R} call
 * @returns {(...values: A) => R}
 */
function failing(call) {
  return (...values) => {
    try {
      return call(...values);
    } catch (error) {
      const payload = payloadOf(error);
      if (typeof payload !== "string") throw payload ? failure(payload.kind, payload.message) : error;
      const isDenied = DENIED.includes(payload);
      const cause = isDenied ? "permission denied" : payload.replace("no-entry", "not found").replaceAll("-", " ");
      throw failure(isDenied ? "denied" : "failed", `${values[0]}: ${cause}`);
    }
  };
}

/** @type {any} */
let workspace;

function root() {
  workspace ??= getDirectories()[0]?.[0];
  if (!workspace) throw { payload: "access" };
  return workspace;
}

/**
 * @template R
 * @param {string} path @param {object} how @param {object} rights @param {(opened: any) => R} use
 */
function opened(path, how, rights, use) {
  const descriptor = root().openAt(FOLLOW, relative(path), how, rights);
  try {
    return use(descriptor);
  } finally {
    release(descriptor);
  }
}

/** @type {import("neo:host").Host} */
const host = {
  prompt,

  readFile: failing((path) =>
    opened(path, {}, { read: true }, (file) => {
      const content = new Uint8Array(Number(file.stat().size));
      let length = 0;
      while (length < content.length) {
        const [chunk] = file.read(BigInt(Math.min(CHUNK_BYTES, content.length - length)), BigInt(length));
        if (chunk.length === 0) break;
        content.set(chunk, length);
        length += chunk.length;
      }
      return content.subarray(0, length);
    }),
  ),
  writeFile: failing((path, content, append) =>
    opened(path, { create: true, truncate: !append }, { write: true }, (file) => {
      const [all, start] = [bytes(content), append ? file.stat().size : 0n];
      for (let done = 0; done < all.length; ) {
        done += Number(file.write(all.subarray(done, done + CHUNK_BYTES), start + BigInt(done)));
      }
    }),
  ),
  listFolder: failing((path) =>
    opened(path, { directory: true }, { read: true }, (folder) => {
      const [entries, names] = [folder.readDirectory(), /** @type {string[]} */ ([])];
      for (let entry; (entry = entries.readDirectoryEntry()); ) names.push(entry.name);
      release(entries);
      return names;
    }),
  ),
  stat: failing((path) => {
    try {
      const { type, size } = root().statAt(FOLLOW, relative(path));
      return { isFolder: type === "directory", size: Number(size) };
    } catch (error) {
      if (payloadOf(error) !== "no-entry") throw error;
    }
  }),
  makeFolder: failing((path) => root().createDirectoryAt(relative(path))),
  removeFile: failing((path) => root().unlinkFileAt(relative(path))),
  removeFolder: failing((path) => root().removeDirectoryAt(relative(path))),
  rename: failing((from, to) => root().renameAt(relative(from), root(), relative(to))),

  ask: failing((request, onText) => {
    const completion = model.ask(request);
    try {
      for (;;) {
        const piece = completion.next();
        if (piece.tag === "done") return piece.val;
        onText(piece.val);
      }
    } finally {
      release(completion);
    }
  }),

  storeGet: failing((key) => {
    const value = store.get(key);
    return value && text(value);
  }),
  storeSet: failing((key, json) => store.set(key, bytes(json))),
  storeDelete: failing(store.delete),
  storeKeys: failing(store.keys),

  history: failing(conversation.history),
  goal: failing(conversation.goal),
  results: failing(conversation.results),
  catalogue: failing(conversation.catalogue),
  getVariable: failing(conversation.getVariable),
  setVariable: failing(conversation.setVariable),
  streamReply: failing(conversation.streamReply),

  runCommand: failing((argv, stdin, timeoutMs) => {
    const { exitCode = null, stdout, stderr, truncated } = commands.run(argv, bytes(stdin), timeoutMs);
    return { exitCode, stdout: text(stdout), stderr: text(stderr), truncated };
  }),
};

export default host;
