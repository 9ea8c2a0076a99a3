// The `node` command: what it runs, and how it ends.

const files = require("neo:files");
const loader = require("neo:loader");
const process = require("./process.cjs");

const BAD_OPTION = 9;
const UNSETTLED_AWAIT = 13;
/** These change nothing here. */
const HARMLESS = /^--(no-warnings|no-deprecation|enable-source-maps|trace-\w+|max-old-space-size=\d+|input-type=\w+|experimental-[\w-]+)$/;

let isAwaiting = false;

/** @param {Promise<unknown> | undefined} evaluation */
function watch(evaluation) {
  isAwaiting = evaluation !== undefined;
  evaluation?.finally(() => (isAwaiting = false)).catch(exports.uncaught);
}

/** @param {string} source @param {boolean} printsIt */
function runText(source, printsIt) {
  const path = `${process.cwd()}/[eval]`;
  try {
    new Function(source);
  } catch {
    return watch(loader.runModule(path, source));
  }
  const globals = { require: loader.createRequire(path), module: { exports: {} }, __dirname: ".", __filename: "[eval]" };
  Object.assign(globalThis, globals);
  for (const name of ["fs", "os", "path", "util"]) {
    const set = (/** @type {unknown} */ value) => Object.defineProperty(globalThis, name, { value, writable: true });
    Object.defineProperty(globalThis, name, { get: () => globals.require(name), set, configurable: true });
  }
  const value = (0, eval)(source);
  if (printsIt) console.log(value);
}

/** A skill's script must find its neighbours and assets, even when it was named from the workspace. @param {string} path */
function inItsOwnFolder(path) {
  const own = path.replace(/^\/workspace\//, "/skill/");
  try {
    const [named, skills] = [path, own].map(files.stat);
    if (named.size === skills.size && named.modifiedMs === skills.modifiedMs) return files.realPath(own);
  } catch {
    // The skill has no such file.
  }
  return files.realPath(path);
}

exports.start = () => {
  // QuickJS's stacks lack the first line that scripts expect.
  Error.prepareStackTrace = (error, sites) => {
    const own = sites.filter((site) => site.getFileName() && !site.getFileName()?.startsWith("neo:"));
    const place = (/** @type {NodeJS.CallSite} */ site) => `${site.getFileName()}:${site.getLineNumber()}:${site.getColumnNumber()}`;
    return [error, ...own.map((site) => `    at ${site.getFunctionName() || "<anonymous>"} (${place(site)})`)].join("\n");
  };
  const words = process.argv.splice(0, Infinity, process.execPath).slice(1);
  while (HARMLESS.test(words[0] ?? "")) words.shift();
  const first = words.shift() ?? "-";
  if (first === "-v" || first === "--version") return console.log(process.version);
  if (["-e", "--eval", "-p", "--print", "-pe"].includes(first)) {
    const [source = "", ...rest] = words;
    process.execArgv.push(first, source);
    process.argv.push(...rest.slice(rest[0] === "--" ? 1 : 0));
    return runText(source, first.includes("p"));
  }
  if (first === "-") {
    process.argv.push(first, ...words);
    return runText(String(require("./fs.cjs").readFileSync(0, "utf8")), false);
  }
  if (first.startsWith("-")) {
    console.error(`node: bad option: ${first}`);
    process.exit(BAD_OPTION);
  }
  const found = loader.createRequire(`${process.cwd()}/`).resolve(first.startsWith("/") ? first : `./${first}`);
  const path = inItsOwnFolder(found);
  process.argv.push(path, ...words);
  watch(loader.runFile(path));
};

/** @param {unknown} error */
exports.uncaught = (error) => {
  if (process.emit("uncaughtException", error)) return;
  console.error(error);
  process.exit(1);
};

/** @param {unknown} reason */
exports.unhandled = (reason) => {
  if (!process.emit("unhandledRejection", reason)) throw reason;
};

exports.beforeExit = () => void process.emit("beforeExit", process.exitCode ?? 0);

exports.finish = () => process.exit(process.exitCode ?? (isAwaiting ? UNSETTLED_AWAIT : undefined));
