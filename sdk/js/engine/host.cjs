// The engine's `neo:host`, which `neo.js` stands on.

const files = require("neo:files");

/** Names the path in a failure. @template {any[]} A @template R @param {(path: string, ...rest: A) => R} work */
function onAPath(work) {
  /** @param {string} path @param {A} rest */
  return (path, ...rest) => {
    try {
      return work(path, ...rest);
    } catch (/** @type {any} */ error) {
      error.message = `${path}: ${error.message}`;
      throw error;
    }
  };
}

/** @type {import("neo:host").Host} */
module.exports = {
  ...require("neo:capabilities"),
  readFile: onAPath(files.readFile),
  writeFile: onAPath((path, /** @type {string | Uint8Array} */ content, /** @type {boolean} */ append) => {
    const descriptor = files.open(path, append ? "a" : "w");
    try {
      files.writeAt(descriptor, content, append ? files.size(descriptor) : 0);
    } finally {
      files.close(descriptor);
    }
  }),
  listFolder: onAPath((path) => files.list(path).map(({ name }) => name)),
  stat: onAPath((path) => {
    try {
      const { type, size } = files.stat(path);
      return { isFolder: type === "folder", size };
    } catch (/** @type {any} */ error) {
      if (error.code !== "ENOENT") throw error;
    }
  }),
  makeFolder: onAPath(files.makeFolder),
  removeFile: onAPath(files.removeFile),
  removeFolder: onAPath(files.removeFolder),
  rename: onAPath(files.rename),
};
