/** @param {string} name @param {string} message */
const named = (name, message) => Object.assign(new Error(message), { name });

export default function () {
  /** @type {(signal: AbortSignal, reason: unknown) => void} */
  let abort;

  class AbortSignal {
    aborted = false;
    /** @type {unknown} */
    reason;
    /** @type {((event: object) => void) | null} */
    onabort = null;
    /** @type {Set<(event: object) => void>} */
    #listeners = new Set();

    static {
      abort = (signal, reason = named("AbortError", "it was aborted")) => {
        if (signal.aborted) return;
        Object.assign(signal, { aborted: true, reason });
        for (const listener of [signal.onabort, ...signal.#listeners]) listener?.({ type: "abort", target: signal });
      };
    }

    /** @param {unknown} [reason] */
    static abort(reason) {
      const signal = new AbortSignal();
      abort(signal, reason);
      return signal;
    }

    /** @param {number} milliseconds */
    static timeout(milliseconds) {
      const signal = new AbortSignal();
      setTimeout(() => abort(signal, named("TimeoutError", `it took over ${milliseconds} ms`)), milliseconds).unref();
      return signal;
    }

    throwIfAborted() {
      if (this.aborted) throw this.reason;
    }

    /** @param {string} type @param {(event: object) => void} listener */
    addEventListener(type, listener) {
      if (type === "abort") this.#listeners.add(listener);
    }

    /** @param {string} type @param {(event: object) => void} listener */
    removeEventListener(type, listener) {
      if (type === "abort") this.#listeners.delete(listener);
    }
  }

  class AbortController {
    signal = new AbortSignal();

    /** @param {unknown} [reason] */
    abort(reason) {
      abort(this.signal, reason);
    }
  }

  return { AbortController, AbortSignal };
}
