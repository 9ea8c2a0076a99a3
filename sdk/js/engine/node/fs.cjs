const files = require("neo:files");
const { viewOf } = require("./buffer.cjs");
const { dirname, join, resolve } = require("./path.cjs");
const { Readable, Writable } = require("./streams.cjs");

/** @typedef {string | URL | Buffer} Path */

const CHUNK_BYTES = 65536;
const constants = {
  ...{ F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4, COPYFILE_EXCL: 1 },
  ...{ S_IRUSR: 0o400, S_IWUSR: 0o200, S_IXUSR: 0o100, S_IRGRP: 0o40, S_IWGRP: 0o20, S_IXGRP: 0o10, S_IROTH: 4, S_IWOTH: 2, S_IXOTH: 1 },
};
const UMASK = 0o022;
const TYPE_BITS = { file: 0o100000, folder: 0o40000, link: 0o120000 };
/** @type {Record<string, number>} */
const STANDARD_STREAMS = { "/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2 };

/** @type {Map<number, {path: string, position: number, appends: boolean}>} */
const opened = new Map();

/** @param {unknown} path */
function textOf(path) {
  if (typeof path === "string" || path instanceof Uint8Array) return String(path);
  if (path instanceof URL) return require("./url.cjs").fileURLToPath(path);
  const message = `The "path" argument must be of type string or an instance of Buffer or URL. Received ${path}`;
  throw Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });
}

/** Words a failure as Node does. @template T @param {string} syscall @param {Path} given @param {(path: string) => T} work */
function attempt(syscall, given, work) {
  const path = textOf(given);
  try {
    return work(path);
  } catch (/** @type {any} */ cause) {
    if (!cause.code) throw cause;
    const error = new Error(`${cause.code}: ${cause.message}, ${syscall} '${path}'`);
    throw Object.defineProperty(Object.assign(error, { code: cause.code, syscall, path }), "kind", { value: cause.kind });
  }
}

/** @param {string} code @param {string} message @returns {never} */
function fail(code, message) {
  throw Object.assign(new Error(message), { code });
}

/** @param {any} options */
const optionsOf = (options) => (typeof options === "string" ? { encoding: options } : (options ?? {}));

/** @param {any} data @param {BufferEncoding} [encoding] @returns {Uint8Array} */
function bytesOf(data, encoding) {
  if (typeof data === "string") return Buffer.from(data, encoding);
  if (ArrayBuffer.isView(data)) return viewOf(data);
  throw new TypeError('The "data" argument must be of type string or an instance of Buffer, TypedArray, or DataView');
}

const fileOf = (/** @type {number} */ descriptor) => opened.get(descriptor) ?? fail("EBADF", "EBADF: bad file descriptor");

const bitsOf = (/** @type {number | string} */ mode) => (typeof mode === "string" ? parseInt(mode, 8) : mode) & 0o777;

/** @param {Path} given @param {number | string} [mode] For a new file. */
function openSync(given, flags = "r", mode) {
  return attempt("open", given, (path) => {
    if (Object.hasOwn(STANDARD_STREAMS, path)) return STANDARD_STREAMS[path];
    const setsMode = mode !== undefined && !existsSync(path);
    const descriptor = files.open(path, flags);
    if (setsMode) files.setPermissions(path, bitsOf(mode) & ~UMASK);
    opened.set(descriptor, { path: resolve(path), position: 0, appends: flags.includes("a") });
    return descriptor;
  });
}

/** @param {number} descriptor */
function closeSync(descriptor) {
  if (descriptor > 2 && fileOf(descriptor) && opened.delete(descriptor)) files.close(descriptor);
}

/** @param {number} descriptor @param {number} length @param {number | null} [position] */
function readChunk(descriptor, length, position) {
  if (descriptor === 0) return files.readStdin(length);
  const [file, follows] = [fileOf(descriptor), (position ?? -1) < 0];
  const bytes = attempt("read", file.path, () => files.readAt(descriptor, length, follows ? file.position : Number(position)));
  if (follows) file.position += bytes.length;
  return bytes;
}

/** @param {number} descriptor @param {Uint8Array} bytes @param {number | null} [position] */
function writeChunk(descriptor, bytes, position) {
  if (descriptor === 1 || descriptor === 2) return (descriptor === 1 ? process.stdout : process.stderr).write(bytes), bytes.length;
  const file = fileOf(descriptor);
  const at = file.appends ? files.size(descriptor) : (position ?? file.position);
  attempt("write", file.path, () => files.writeAt(descriptor, bytes, at));
  if (typeof position !== "number") file.position = at + bytes.length;
  return bytes.length;
}

/** @template T @param {Path | number} file @param {string} flags @param {(descriptor: number) => T} work @param {number} [mode] */
function withFile(file, flags, work, mode) {
  if (typeof file === "number") return work(file);
  const descriptor = openSync(file, flags, mode);
  try {
    return work(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** @param {number} descriptor */
function readRest(descriptor) {
  const chunks = [];
  do chunks.push(readChunk(descriptor, CHUNK_BYTES * 16));
  while (chunks[chunks.length - 1].length > 0);
  return Buffer.concat(chunks);
}

/** @param {Path | number} file @param {any} [options] */
function readFileSync(file, options) {
  const { encoding } = optionsOf(options);
  const isAStream = typeof file === "number" || file === "/dev/stdin";
  const bytes = isAStream ? withFile(file, "r", readRest) : viewOf(attempt("open", file, files.readFile));
  return encoding ? bytes.toString(encoding) : bytes;
}

/** @param {Path | number} file @param {unknown} data @param {any} [options] */
function writeFileSync(file, data, options) {
  const { encoding, flag = "w", mode } = optionsOf(options);
  const bytes = bytesOf(data, encoding);
  withFile(file, flag, (descriptor) => writeChunk(descriptor, bytes), mode);
}

/** The part of a buffer that a read or a write means, given as one object or as three values.
 * @param {ArrayBufferView} buffer @param {any[]} values */
function partOf(buffer, values) {
  const [offset, length, position] = values;
  const named = offset && typeof offset === "object" ? offset : { offset, length, position };
  const start = named.offset ?? 0;
  return { bytes: bytesOf(buffer).subarray(start, start + (named.length ?? buffer.byteLength)), position: named.position };
}

class Dirent {
  #type;

  /** @param {import("neo:files").FileType} type */
  constructor(type) {
    this.#type = type;
  }

  isFile() {
    return this.#type === "file";
  }

  isDirectory() {
    return this.#type === "folder";
  }

  isSymbolicLink() {
    return this.#type === "link";
  }
}

class Stats extends Dirent {
  #mode;

  /** @param {string} path @param {import("neo:files").Found} found */
  constructor(path, { type, size, modifiedMs }) {
    super(type);
    const absolute = resolve(path);
    this.#mode = () => TYPE_BITS[type] | (type === "link" ? 0o777 : files.permissions(absolute));
    this.size = size;
    for (const name of ["atime", "mtime", "ctime", "birthtime"]) {
      Object.assign(this, { [`${name}Ms`]: modifiedMs, [name]: new Date(modifiedMs) });
    }
  }

  get mode() {
    return this.#mode();
  }
}

/** @param {"stat" | "lstat"} syscall */
function stats(syscall) {
  /** @param {Path} given @returns {any} */
  return (given, { throwIfNoEntry = true } = {}) => {
    try {
      return attempt(syscall, given, (path) => new Stats(path, files[syscall](path)));
    } catch (/** @type {any} */ error) {
      if (throwIfNoEntry || !["ENOENT", "ENOTDIR"].includes(error.code)) throw error;
    }
  };
}
const [statSync, lstatSync] = [stats("stat"), stats("lstat")];

/** @param {Path} path */
function existsSync(path) {
  try {
    return Boolean(files.stat(textOf(path)));
  } catch {
    return false;
  }
}

/** @param {Path} given @param {any} [options] */
function readdirSync(given, options) {
  const { withFileTypes, recursive } = optionsOf(options);
  const [found, folders] = [/** @type {any[]} */ ([]), [""]];
  for (const folder of folders) {
    const parentPath = folder ? join(textOf(given), folder) : textOf(given);
    for (const { name, type } of attempt("scandir", parentPath, files.list).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      found.push(withFileTypes ? Object.assign(new Dirent(type), { name, parentPath, path: parentPath }) : join(folder, name));
      if (recursive && type === "folder") folders.push(join(folder, name));
    }
  }
  return found;
}

/** @param {Path} given @param {any} [options] @returns {string | undefined} The first folder that it made. */
function mkdirSync(given, options) {
  const path = textOf(given);
  const { recursive, mode } = typeof options === "object" && options ? options : { recursive: false, mode: options };
  if (!recursive) {
    attempt("mkdir", path, files.makeFolder);
    return void (mode === undefined || chmodSync(path, bitsOf(mode) & ~UMASK));
  }
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const first = dirname(path) === path ? undefined : mkdirSync(dirname(path), options);
  mkdirSync(path, mode);
  return first ?? resolve(path);
}

/** @param {Path} given */
function rmSync(given, { recursive = false, force = false } = {}) {
  const path = textOf(given);
  const found = lstatSync(path, { throwIfNoEntry: !force });
  if (!found?.isDirectory()) return void (found && attempt("unlink", path, files.removeFile));
  if (!recursive) fail("ERR_FS_EISDIR", `Path is a directory: rm returned EISDIR (is a directory) ${path}`);
  for (const name of readdirSync(path)) rmSync(join(path, name), { recursive });
  attempt("rmdir", path, files.removeFolder);
}

/** @param {Path} path @param {number | string} mode */
function chmodSync(path, mode) {
  attempt("chmod", path, (file) => files.setPermissions(file, bitsOf(mode)));
}

/** @param {Path} from @param {Path} to */
function copyFileSync(from, to, mode = 0) {
  writeFileSync(to, readFileSync(from), { flag: mode & constants.COPYFILE_EXCL ? "wx" : "w", mode: statSync(from).mode | 0o200 });
}

/** @param {Path} source @param {Path} target @param {any} options */
function cpSync(source, target, options = {}) {
  const [from, to] = [textOf(source), textOf(target)];
  if (options.filter && !options.filter(from, to)) return;
  if (!statSync(from).isDirectory()) {
    mkdirSync(dirname(to), { recursive: true });
    if (options.force !== false || options.errorOnExist || !existsSync(to)) copyFileSync(from, to, Number(options.force === false));
    return;
  }
  if (!options.recursive) fail("ERR_FS_EISDIR", `Recursive option is required to copy a directory: ${from}`);
  const names = readdirSync(from);
  mkdirSync(to, { recursive: true });
  for (const name of names) cpSync(join(from, name), join(to, name), options);
}

const synchronous = {
  ...{ openSync, closeSync, readFileSync, writeFileSync, statSync, lstatSync, readdirSync, mkdirSync, rmSync, chmodSync, copyFileSync, cpSync },
  /** @param {Path | number} file @param {unknown} data @param {any} [options] */
  appendFileSync: (file, data, options) => writeFileSync(file, data, { flag: "a", ...optionsOf(options) }),
  /** @param {number} descriptor @param {ArrayBufferView} buffer @param {any[]} rest */
  readSync(descriptor, buffer, ...rest) {
    const { bytes, position } = partOf(buffer, rest);
    return viewOf(readChunk(descriptor, bytes.length, position)).copy(bytes);
  },
  /** @param {number} descriptor @param {any} data @param {any[]} rest */
  writeSync(descriptor, data, ...rest) {
    const { bytes, position } = typeof data === "string" ? { bytes: bytesOf(data, rest[1]), position: rest[0] } : partOf(data, rest);
    return writeChunk(descriptor, bytes, position);
  },
  fstatSync: (/** @type {number} */ descriptor) => statSync(fileOf(descriptor).path),
  /** Neo syncs a call's files when it ends. */
  fsyncSync: (/** @type {number} */ descriptor) => void fileOf(descriptor),
  truncateSync: (/** @type {Path} */ path, length = 0) => withFile(path, "r+", (descriptor) => files.truncate(descriptor, length)),
  /** @param {Path} given */
  accessSync(given, mode = constants.F_OK) {
    attempt("access", given, (path) => {
      files.stat(path);
      if (mode !== constants.F_OK && ((files.permissions(path) >> 6) & mode) !== mode) fail("EACCES", "permission denied");
    });
  },
  /** @param {string} prefix */
  mkdtempSync(prefix) {
    const path = prefix + crypto.randomUUID().slice(0, 6);
    return mkdirSync(path), path;
  },
  unlinkSync: (/** @type {Path} */ path) => attempt("unlink", path, files.removeFile),
  /** @param {Path} path @param {any} [options] */
  rmdirSync: (path, options) => (options?.recursive ? rmSync(path, options) : attempt("rmdir", path, files.removeFolder)),
  /** @param {Path} from @param {Path} to */
  renameSync: (from, to) => attempt("rename", from, (path) => files.rename(path, textOf(to))),
  realpathSync: (/** @type {Path} */ path) => attempt("realpath", path, files.realPath),
  readlinkSync: (/** @type {Path} */ path) => attempt("readlink", path, files.readLink),
};

/** @param {Path} path @param {any} [options] */
function createReadStream(path, options) {
  const { encoding, start = 0, end = Infinity, highWaterMark = CHUNK_BYTES } = optionsOf(options);
  /** @type {number | undefined} */
  let descriptor;
  let position = start;
  const stream = new Readable(() => {
    const bytes = readChunk((descriptor ??= openSync(path)), Math.min(highWaterMark, end + 1 - position), position);
    position += bytes.length;
    return bytes;
  }).on("close", () => descriptor === undefined || closeSync(descriptor));
  return encoding ? stream.setEncoding(encoding) : stream;
}

/** @param {Path} path @param {any} [options] */
function createWriteStream(path, options) {
  const { encoding, flags = "w", start, mode } = optionsOf(options);
  /** @type {number} */
  let descriptor;
  try {
    descriptor = openSync(path, flags, mode);
  } catch (error) {
    const failed = new Writable(() => {});
    setImmediate(() => failed.removeAllListeners("finish").emit("error", error));
    return failed;
  }
  if (start !== undefined) fileOf(descriptor).position = start;
  const stream = new Writable((chunk) => writeChunk(descriptor, bytesOf(chunk, encoding)), () => closeSync(descriptor));
  setImmediate(() => (stream.emit("open", descriptor), stream.emit("ready")));
  return Object.assign(stream, { close: stream.end });
}

/** @type {Record<string, any>[]} */
const [withCallbacks, promises] = [{}, { constants }];
for (const [syncName, work] of /** @type {[string, Function][]} */ (Object.entries(synchronous))) {
  const name = syncName.replace(/Sync$/, "");
  promises[name] = async (/** @type {unknown[]} */ ...values) => work(...values);
  withCallbacks[name] = (/** @type {any[]} */ ...values) => {
    const callback = values.pop();
    try {
      setImmediate(callback, null, work(...values), ...(name === "read" || name === "write" ? [values[1]] : []));
    } catch (error) {
      setImmediate(callback, error);
    }
  };
}

/** @param {Path} path @param {string} [flags] @param {number} [mode] */
promises.open = async (path, flags, mode) => {
  const fd = openSync(path, flags, mode);
  /** @param {Function} work */
  const onIt = (work) => async (/** @type {unknown[]} */ ...values) => work(fd, ...values);
  return {
    fd,
    ...{ readFile: onIt(readFileSync), writeFile: onIt(writeFileSync), appendFile: onIt(writeFileSync) },
    ...{ stat: onIt(synchronous.fstatSync), sync: onIt(synchronous.fsyncSync), close: onIt(closeSync) },
    /** @param {Buffer} buffer @param {any[]} rest */
    read: async (buffer, ...rest) => ({ bytesRead: synchronous.readSync(fd, buffer, ...rest), buffer }),
    /** @param {unknown} buffer @param {any[]} rest */
    write: async (buffer, ...rest) => ({ bytesWritten: synchronous.writeSync(fd, buffer, ...rest), buffer }),
  };
};

module.exports = { ...synchronous, ...withCallbacks, existsSync, createReadStream, createWriteStream, promises, constants, Stats, Dirent };
