const files = require("neo:files");
const platform = require("neo:platform");
const EventEmitter = require("./events.cjs");
const { Readable, Writable } = require("./streams.cjs");

/** The release of Node whose modules these follow. */
const VERSION = "22.0.0";
const CHUNK_BYTES = 65536;

const { argv, env, cwd } = platform.describeProcess();
const isANeuro = argv.length === 0;
if (!isANeuro) files.changeFolder(cwd);
let isExiting = false;

/** @param {[number, number]} [earlier] */
function hrtime([seconds, nanoseconds] = [0, 0]) {
  const passed = Math.round(performance.now() * 1e6) - (seconds * 1e9 + nanoseconds);
  return [Math.floor(passed / 1e9), passed % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(performance.now() * 1e6));

const process = Object.assign(new EventEmitter(), {
  argv,
  env,
  /** @type {string[]} */
  execArgv: [],
  execPath: "/usr/bin/node",
  /** @type {number | undefined} */
  exitCode: undefined,
  pid: 1,
  platform: "linux",
  arch: "wasm32",
  version: `v${VERSION}`,
  versions: { node: VERSION },
  stdin: Object.assign(new Readable(() => files.readStdin(CHUNK_BYTES)), { fd: 0, isTTY: files.stdinIsATerminal() || undefined }),
  // All that a neuro prints is its log.
  stdout: Object.assign(new Writable(isANeuro ? files.writeStderr : files.writeStdout), { fd: 1 }),
  stderr: Object.assign(new Writable(files.writeStderr), { fd: 2 }),
  cwd: files.currentFolder,
  chdir: files.changeFolder,
  hrtime,
  uptime: () => performance.now() / 1000,
  /** @param {Function} callback @param {unknown[]} values */
  nextTick: (callback, ...values) => queueMicrotask(() => callback(...values)),
  emitWarning: (/** @type {unknown} */ warning) => files.writeStderr(`Warning: ${warning}\n`),
  /** @param {number} [status] @returns {never} */
  exit(status) {
    if (isANeuro) throw new Error("a neuro cannot call process.exit; return from `run`, or throw");
    process.exitCode = status ?? process.exitCode;
    if (!isExiting) {
      isExiting = true;
      process.emit("exit", process.exitCode ?? 0);
    }
    return platform.exit(Number(process.exitCode ?? 0) & 0xff);
  },
});

module.exports = process;
