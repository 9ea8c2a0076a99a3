/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  /** The engine's current timer for each id that the script holds. @type {Map<number, number>} */
  const timers = new Map();
  let lastId = 0;

  /** @param {boolean} repeats */
  function starter(repeats) {
    /** @param {Function} callback @param {unknown[]} values */
    return (callback, delay = 0, ...values) => {
      if (typeof callback !== "function") throw new TypeError("a timer needs a function");
      const id = ++lastId;
      const start = () => timers.set(id, platform.startTimer(delay > 0 && delay < 2 ** 31 ? +delay : 0, fire));
      function fire() {
        if (repeats) start();
        else timers.delete(id);
        callback(...values);
      }
      start();
      return id;
    };
  }

  /** @param {number} id */
  function clear(id) {
    platform.cancel(timers.get(id) ?? 0);
    timers.delete(id);
  }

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
    setTimeout: starter(false),
    setInterval: starter(true),
    clearTimeout: clear,
    clearInterval: clear,
    performance: { now: platform.now },
    crypto,
  };
}
