const EventEmitter = require("./events.cjs");

class Interface extends EventEmitter {
  #input;
  #output;
  #isClosed = false;
  /** Those who wait for the next line. @type {((line: string) => void)[]} */
  #questions = [];

  /** @param {any} input @param {any} output */
  constructor(input, output) {
    super();
    this.#input = input;
    this.#output = output;
    let rest = "";
    input.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
      const lines = (rest + chunk).split(/\r?\n/);
      rest = lines.pop() ?? "";
      lines.forEach((line) => this.#take(line));
    });
    input.on("end", () => {
      if (rest) this.#take(rest);
      this.close();
    });
  }

  /** @param {string} line */
  #take(line) {
    if (this.#questions.length > 0) this.#questions.shift()?.(line);
    else if (!this.#isClosed) this.emit("line", line);
  }

  /** @param {string} text @param {(answer: string) => void} [callback] Without one, it gives a promise. */
  question(text, callback) {
    this.#output?.write(text);
    return callback ? void this.#questions.push(callback) : new Promise((resolve) => this.#questions.push(resolve));
  }

  close() {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#input.pause();
    this.emit("close");
  }

  async *[Symbol.asyncIterator]() {
    /** @type {string[]} */
    const lines = [];
    let wake = () => {};
    this.on("line", (line) => (lines.push(line), wake())).on("close", () => wake());
    while (lines.length > 0 || !this.#isClosed) {
      if (lines.length === 0) await new Promise((resolve) => (wake = () => resolve(undefined)));
      yield* lines.splice(0);
    }
  }
}

/** @param {any} options @param {any} [output] */
const createInterface = (options, output) => new Interface(options.input ?? options, options.output ?? output);

module.exports = { createInterface, promises: { createInterface } };
