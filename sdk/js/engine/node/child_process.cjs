// A child is Python, Node or a command of the shell. It runs to its end once it has all of its input.

const platform = require("neo:platform");
const EventEmitter = require("./events.cjs");
const { resolve } = require("./path.cjs");
const { Readable, Writable } = require("./streams.cjs");

const NOT_FOUND = 127;
const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");

/** @param {string} word */
const quoted = (word) => (/^[\w./=:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Its arguments, options and callback, each of which may be left out. @param {any[]} rest @returns {[string[], any, any]} */
function sorted(rest) {
  const options = rest.find((value) => value && typeof value === "object" && !Array.isArray(value));
  return [(rest.find(Array.isArray) ?? []).map(String), options ?? {}, rest.find((value) => typeof value === "function")];
}

/** @param {any} options @param {number} stream */
const stdioOf = ({ stdio = "pipe" }, stream) => (Array.isArray(stdio) ? (stdio[stream] ?? "pipe") : stdio);

/** @param {string} program @param {any[]} rest */
function spawnSync(program, ...rest) {
  const [words, options] = sorted(rest);
  const line = options.shell ? [program, ...words].join(" ") : [program, ...words].map(quoted).join(" ");
  const isAnInterpreter = !options.shell && /(^|\/)(node|python3?)$/.test(program);
  const variables = Object.entries(options.env ?? process.env).filter(([, value]) => value !== undefined);
  const env = Object.fromEntries(variables.map(([name, value]) => [name, String(value)]));
  const child = { argv: isAnInterpreter ? [program, ...words] : ["bash", "-c", line], env, cwd: resolve(options.cwd ?? ".") };
  const given = stdioOf(options, 0);
  const from = given === "inherit" ? 0 : (given?.fd ?? given);
  const reads = typeof from === "number" && !(from === 0 && process.stdin.isTTY);
  const ran = platform.runProcess(child, options.input ?? (reads ? require("./fs.cjs").readFileSync(from) : ""));
  if (!options.shell && ran.status === NOT_FOUND && Buffer.from(ran.stderr).includes("not found")) {
    const error = Object.assign(new Error(`spawn ${program} ENOENT`), { code: "ENOENT", path: program });
    return { error, status: null, signal: null, stdout: null, stderr: null };
  }
  const [stdout, stderr] = [ran.stdout, ran.stderr].map((bytes, index) => {
    const target = stdioOf(options, index + 1);
    if (target === "pipe") return options.encoding && options.encoding !== "buffer" ? Buffer.from(bytes).toString(options.encoding) : Buffer.from(bytes);
    if (target !== "ignore") require("./fs.cjs").writeSync(target === "inherit" ? index + 1 : (target.fd ?? target), bytes);
    return null;
  });
  return { status: ran.status, signal: null, stdout, stderr };
}

/** @param {string[]} words @param {ReturnType<typeof spawnSync>} result */
function failureOf(words, result) {
  if (result.status === 0) return null;
  const message = `Command failed: ${words.join(" ")}${result.stderr?.length ? `\n${result.stderr}` : ""}`;
  return Object.assign(result.error ?? Object.assign(new Error(message), { code: result.status }), { status: result.status, stdout: result.stdout, stderr: result.stderr });
}

/** @param {string} program @param {any[]} rest */
function execFileSync(program, ...rest) {
  const [words, options] = sorted(rest);
  const result = spawnSync(program, words, options);
  if (options.stdio === undefined && result.stderr) process.stderr.write(result.stderr);
  const failure = failureOf([program, ...words], result);
  if (failure) throw failure;
  return result.stdout;
}

/** @param {string} program @param {any[]} rest */
function spawn(program, ...rest) {
  const [words, options] = sorted(rest);
  /** @type {Uint8Array[][]} */
  const [input, ...outputs] = [[], [], []];
  const [stdout, stderr] = outputs.map((chunks, index) => (stdioOf(options, index + 1) === "pipe" ? new Readable(() => (run(), chunks.pop() ?? new Uint8Array())) : null));
  /** @type {InstanceType<typeof Readable>[]} */
  const sources = [];
  const stdin = new Writable((chunk) => {
    if (result) throw new Error(`${program} has already run; give a child all of its input at once`);
    input.push(Buffer.from(/** @type {any} */ (chunk)));
  }).on("pipe", (source) => sources.push(source));
  const child = Object.assign(new EventEmitter(), { pid: 2, stdin, stdout, stderr, exitCode: /** @type {number | null} */ (null), kill: () => false, unref() {} });
  /** @type {ReturnType<typeof spawnSync> | undefined} */
  let result;
  function run() {
    if (result) return result;
    for (const source of sources) for (let chunk; (chunk = source.read()) !== null; ) source.emit("data", chunk);
    result = spawnSync(program, words, { ...options, encoding: "buffer", input: input.length > 0 ? Buffer.concat(input) : undefined });
    [result.stdout, result.stderr].forEach((bytes, index) => bytes && outputs[index].push(/** @type {Buffer} */ (bytes)));
    return result;
  }
  setImmediate(() => {
    const { error, status } = run();
    if (error) child.emit("error", error);
    else child.emit("exit", (child.exitCode = status), null);
    // Its streams, each of one chunk, have ended by then.
    const later = (/** @type {number} */ turns) => setImmediate(() => (turns > 0 ? later(turns - 1) : child.emit("close", status, null)));
    later(3);
  });
  return child;
}

/** @param {string} program @param {any[]} rest */
function execFile(program, ...rest) {
  const [words, options, callback = () => {}] = sorted(rest);
  const { encoding = "utf8" } = options;
  const child = spawn(program, words, { ...options, stdio: "pipe" });
  /** @type {Error | undefined} */
  let error;
  /** @type {Buffer[][]} */
  const printed = [[], []];
  [child.stdout, child.stderr].forEach((stream, index) => {
    if (encoding !== "buffer") stream?.setEncoding(encoding);
    stream?.on("data", (chunk) => printed[index].push(chunk));
  });
  return child.on("error", (cause) => (error = cause)).on("close", (status) => {
    const [stdout, stderr] = printed.map((chunks) => (encoding === "buffer" ? Buffer.concat(chunks) : chunks.join("")));
    callback(error ?? failureOf([program, ...words], { status, signal: null, stdout, stderr }), stdout, stderr);
  });
}

/** @param {string} line @param {any[]} rest */
const exec = (line, ...rest) => execFile(line, { ...sorted(rest)[1], shell: true }, sorted(rest)[2]);

for (const start of [exec, execFile]) {
  /** @param {string} program @param {unknown[]} rest */
  const promising = (program, ...rest) =>
    new Promise((resolve, reject) => {
      /** @param {Error | null} error @param {unknown} stdout @param {unknown} stderr */
      const settle = (error, stdout, stderr) => (error ? reject(error) : resolve({ stdout, stderr }));
      start(program, ...rest, settle);
    });
  Object.assign(start, { [PROMISIFIED]: promising });
}

module.exports = {
  ...{ spawnSync, execFileSync, spawn, execFile, exec },
  /** @param {string} line @param {object} [options] */
  execSync: (line, options) => execFileSync(line, { ...options, shell: true }),
};
