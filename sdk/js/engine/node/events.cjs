/** @typedef {((...values: any[]) => unknown) & {listener?: Function}} Listener */

class EventEmitter {
  /** @type {Map<string | symbol, Listener[]>} */
  #listeners = new Map();

  /** @param {string | symbol} name @param {Listener} listener */
  on(name, listener) {
    this.#listeners.set(name, [...this.listeners(name), listener]);
    return this;
  }

  /** @param {string | symbol} name @param {Listener} listener */
  addListener(name, listener) {
    return this.on(name, listener);
  }

  /** @param {string | symbol} name @param {Listener} listener */
  once(name, listener) {
    /** @type {Listener} */
    const wrapper = (...values) => listener.apply(this.off(name, wrapper), values);
    return this.on(name, Object.assign(wrapper, { listener }));
  }

  /** @param {string | symbol} name @param {Listener} listener */
  off(name, listener) {
    const all = this.listeners(name);
    const at = all.findLastIndex((own) => own === listener || own.listener === listener);
    this.#listeners.set(name, all.filter((_, index) => index !== at));
    return this;
  }

  /** @param {string | symbol} name @param {Listener} listener */
  removeListener(name, listener) {
    return this.off(name, listener);
  }

  /** @param {string | symbol} [name] */
  removeAllListeners(name) {
    if (name === undefined) this.#listeners.clear();
    else this.#listeners.delete(name);
    return this;
  }

  /** @param {string | symbol} name */
  listeners(name) {
    return this.#listeners.get(name) ?? [];
  }

  /** @param {string | symbol} name */
  listenerCount(name) {
    return this.listeners(name).length;
  }

  /** Node's limit only prints a warning, and there is none here. */
  setMaxListeners() {
    return this;
  }

  /** @param {string | symbol} name @param {unknown[]} values */
  emit(name, ...values) {
    const listeners = this.listeners(name);
    if (name === "error" && listeners.length === 0) throw values[0];
    for (const listener of listeners) listener.apply(this, values);
    return listeners.length > 0;
  }
}

/** @param {EventEmitter} emitter @param {string} name @returns {Promise<unknown[]>} */
function once(emitter, name) {
  return new Promise((resolve, reject) => {
    emitter.once(name, (...values) => (emitter.off("error", reject), resolve(values)));
    if (name !== "error") emitter.once("error", reject);
  });
}

module.exports = Object.assign(EventEmitter, { EventEmitter, once });
