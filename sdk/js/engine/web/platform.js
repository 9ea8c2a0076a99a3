/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  /** Those that are running, by their ids. @type {Map<number, Timeout>} */
  const timers = new Map();
  let lastId = 0;

  /** As in Node, and usable as a number, as in a browser. */
  class Timeout {
    #id = ++lastId;
    #engineId = 0;
    #isReferenced = true;
    #delay;
    #fire;

    /** @param {() => void} callback @param {number} delay @param {boolean} repeats */
    constructor(callback, delay, repeats) {
      this.#delay = delay > 0 && delay < 2 ** 31 ? +delay : 0;
      this.#fire = () => {
        timers.delete(this.#id);
        if (repeats) this.refresh();
        callback();
      };
      this.refresh();
    }

    refresh() {
      this.close();
      this.#engineId = platform.startTimer(this.#delay, this.#fire);
      timers.set(this.#id, this);
      return this.#isReferenced ? this : this.unref();
    }

    close() {
      if (timers.delete(this.#id)) platform.cancel(this.#engineId);
      return this;
    }

    ref() {
      platform.setReferenced(this.#engineId, (this.#isReferenced = true));
      return this;
    }

    unref() {
      platform.setReferenced(this.#engineId, (this.#isReferenced = false));
      return this;
    }

    hasRef() {
      return this.#isReferenced;
    }

    toJSON() {
      return this.#id;
    }

    [Symbol.toPrimitive]() {
      return this.#id;
    }
  }

  /** @param {boolean} repeats */
  function starter(repeats) {
    /** @param {Function} callback @param {unknown[]} values */
    return (callback, delay = 0, ...values) => {
      if (typeof callback !== "function") throw new TypeError("a timer needs a function");
      return new Timeout(() => callback(...values), delay, repeats);
    };
  }

  const setTimeout = starter(false);
  const clear = (/** @type {unknown} */ id) => void timers.get(Number(id))?.close();

  const crypto = {
    /** @template {ArrayBufferView} T @param {T} array */
    getRandomValues(array) {
      new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(platform.randomBytes(array.byteLength));
      return array;
    },
    randomUUID() {
      const bytes = platform.randomBytes(16);
      bytes[6] = (bytes[6] & 0x0f) | 0x40;
      bytes[8] = (bytes[8] & 0x3f) | 0x80;
      const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
      return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
  };

  return {
    setTimeout,
    setImmediate: (/** @type {Function} */ callback, /** @type {unknown[]} */ ...values) => setTimeout(callback, 0, ...values),
    setInterval: starter(true),
    clearTimeout: clear,
    clearInterval: clear,
    clearImmediate: clear,
    crypto,
  };
}
