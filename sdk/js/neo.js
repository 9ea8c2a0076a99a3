// The `neo` module, for scripts and compiled JavaScript alike. `neo.d.ts` describes it.

import host from "neo:host";

export class Failure extends Error {
  /**
   * @param {string} message
   * @param {import("neo").FailureKind} kind
   */
  constructor(message, kind = "failed") {
    super(message);
    this.kind = kind;
  }
}

export const prompt = host.prompt;

/** @param {string} _key @param {unknown} value @param {any} [context] */
function readInteger(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/** @param {string} _key @param {unknown} value */
function writeInteger(_key, value) {
  return typeof value === "bigint" ? /** @type {any} */ (JSON).rawJSON(String(value)) : value;
}

/** A reviver or a replacer is slow, so each is used only where it is needed. @type {typeof import("neo").json} */
export const json = {
  parse: (text) => (/\d{16}/.test(text) ? JSON.parse(text, readInteger) : JSON.parse(text)),
  stringify(value) {
    try {
      return JSON.stringify(value);
    } catch {
      return JSON.stringify(value, writeInteger);
    }
  },
};

/** @param {string | undefined} text */
const parsed = (text) => (text === undefined ? undefined : json.parse(text));

/** Tries again if the folders above the path were missing. @param {string} path @param {() => void} make */
function withFoldersAbove(path, make) {
  try {
    make();
  } catch (error) {
    const above = path.replace(/\/*[^/]+\/*$/, "");
    if (/** @type {Failure} */ (error).kind !== "failed" || above === "" || files.exists(above)) throw error;
    files.makeFolder(above);
    make();
  }
}

/** @type {typeof import("neo").files} */
export const files = {
  read(path) {
    const bytes = host.readFile(path);
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      throw new Failure(`${path} is not UTF-8; read it with files.readBytes`);
    }
  },
  readBytes: host.readFile,
  write: (path, content) => withFoldersAbove(path, () => host.writeFile(path, content, false)),
  append: (path, content) => withFoldersAbove(path, () => host.writeFile(path, content, true)),
  list: (folder = ".") => host.listFolder(folder).sort(),
  stat: host.stat,
  exists: (path) => host.stat(path) !== undefined,
  makeFolder(path) {
    if (!host.stat(path)?.isFolder) withFoldersAbove(path, () => host.makeFolder(path));
  },
  remove: (path) => (host.stat(path)?.isFolder ? host.removeFolder(path) : host.removeFile(path)),
  rename: host.rename,
};

/** @type {typeof import("neo").model} */
export const model = {
  ask(text, { system, schema } = {}) {
    /** @type {import("neo").Message[]} */
    const opening = system ? [{ role: "system", text: system }] : [];
    return model.send({ messages: [...opening, { role: "user", text }], schema }).text;
  },
  send({ messages, tools = [], schema, onText = () => {} }) {
    const offered = tools.map((tool) => ({ ...tool, parameters: JSON.stringify(tool.parameters) }));
    return host.ask({ messages, tools: offered, schema: JSON.stringify(schema) }, onText);
  },
};

/** @type {typeof import("neo").store} */
export const store = {
  get: (key) => parsed(host.storeGet(key)),
  set: (key, value) => (value === undefined ? host.storeDelete(key) : host.storeSet(key, json.stringify(value))),
  delete: host.storeDelete,
  keys: (prefix = "") => host.storeKeys(prefix),
};

/** @type {typeof import("neo").conversation} */
export const conversation = {
  history: (limit = 50) => host.history(limit).map(({ sender, text }) => ({ role: sender, text })),
  goal: host.goal,
  results: () => parsed(host.results()),
  catalogue: () => parsed(host.catalogue()),
  variable: (name) => parsed(host.getVariable(name)),
  setVariable: (name, value) => host.setVariable(name, json.stringify(value)),
  streamReply: host.streamReply,
};

/** @type {typeof import("neo").commands} */
export const commands = {
  run: (argv, { stdin = "", timeoutMs } = {}) => host.runCommand(argv, stdin, timeoutMs),
};
