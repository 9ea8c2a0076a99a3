// The streams that the other modules hand out: the standard ones, a file's, and a child process's.

const EventEmitter = require("./events.cjs");

/** @typedef {string | Uint8Array} Chunk */

class Readable extends EventEmitter {
  #pull;
  #isFlowing = false;
  #hasEnded = false;
  #reads = 0;
  /** @type {(bytes: Uint8Array, isLast: boolean) => Chunk} */
  #decode = (bytes) => Buffer.from(bytes);

  /** @param {() => Uint8Array} pull Gives nothing at the end. */
  constructor(pull) {
    super();
    this.#pull = pull;
  }

  /** @param {BufferEncoding} encoding */
  setEncoding(encoding) {
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    const isUtf8 = /^utf-?8$/i.test(encoding);
    // Only whole groups of bytes can be decoded apart, in base64 and in UTF-16.
    const group = /^base64/i.test(encoding) ? 3 : /16|ucs/i.test(encoding) ? 2 : 1;
    let held = Buffer.alloc(0);
    this.#decode = (bytes, isLast) => {
      if (isUtf8) return decoder.decode(bytes, { stream: !isLast });
      const all = Buffer.concat([held, bytes]);
      const whole = isLast ? all.length : all.length - (all.length % group);
      held = all.subarray(whole);
      return all.toString(encoding, 0, whole);
    };
    return this;
  }

  /** @param {string | symbol} name @param {(...values: any[]) => unknown} listener */
  on(name, listener) {
    super.on(name, listener);
    if (name === "readable") setImmediate(() => this.#offer());
    return name === "data" ? this.resume() : this;
  }

  /** Goes on for as long as the listeners read. */
  #offer() {
    const before = this.#reads;
    if (!this.#hasEnded && this.emit("readable") && this.#reads > before) setImmediate(() => this.#offer());
  }

  /** @returns {Chunk | null} */
  read() {
    this.#reads++;
    while (!this.#hasEnded) {
      const bytes = this.#pull();
      this.#hasEnded = bytes.length === 0;
      if (this.#hasEnded) setImmediate(() => (this.emit("end"), this.emit("close")));
      const chunk = this.#decode(bytes, this.#hasEnded);
      if (chunk.length > 0) return chunk;
    }
    return null;
  }

  resume() {
    if (!this.#isFlowing) setImmediate(() => this.#flow());
    this.#isFlowing = true;
    return this;
  }

  pause() {
    this.#isFlowing = false;
    return this;
  }

  destroy() {
    if (!this.#hasEnded) setImmediate(() => this.emit("close"));
    this.#hasEnded = true;
    return this;
  }

  #flow() {
    let chunk;
    try {
      chunk = this.#isFlowing ? this.read() : null;
    } catch (error) {
      return void this.emit("error", error);
    }
    if (chunk === null) return;
    this.emit("data", chunk);
    setImmediate(() => this.#flow());
  }

  /** @param {any} target */
  pipe(target, { end = true } = {}) {
    target.emit?.("pipe", this);
    this.on("data", (chunk) => target.write(chunk));
    if (end && target !== process.stdout && target !== process.stderr) this.on("end", () => target.end());
    return target;
  }

  async *[Symbol.asyncIterator]() {
    for (let chunk; (chunk = this.read()) !== null; ) yield chunk;
  }
}

class Writable extends EventEmitter {
  #push;
  #close;

  /** @param {(chunk: Chunk) => void} push */
  constructor(push, close = () => {}) {
    super();
    this.#push = push;
    this.#close = close;
  }

  /** @param {Chunk} chunk @param {any[]} rest An encoding, a callback, or both. */
  write(chunk, ...rest) {
    this.#push(typeof chunk === "string" && typeof rest[0] === "string" ? Buffer.from(chunk, /** @type {any} */ (rest[0])) : chunk);
    if (typeof rest.at(-1) === "function") queueMicrotask(rest.at(-1));
    return true;
  }

  /** @param {any[]} values A last chunk, its encoding, and a callback, each optional. */
  end(...values) {
    if (typeof values.at(-1) === "function") this.once("finish", values.pop());
    if (values[0] !== undefined) this.write(values[0], values[1]);
    this.#close();
    this.#close = () => {};
    setImmediate(() => (this.emit("finish"), this.emit("close")));
    return this;
  }
}

module.exports = { Readable, Writable };
