const { isDeepEqual } = require("./equal.cjs");
const { format, inspect } = require("./inspect.cjs");
const { parseArgs } = require("./parse_args.cjs");

/** @param {any} work */
function promisify(work) {
  /** @this {unknown} @param {unknown[]} values */
  function promising(...values) {
    return new Promise((resolve, reject) => {
      work.call(this, ...values, (/** @type {unknown} */ error, /** @type {unknown} */ result) => (error ? reject(error) : resolve(result)));
    });
  }
  return work === setTimeout ? require("./timers.cjs").promises.setTimeout : (work[promisify.custom] ?? promising);
}
promisify.custom = Symbol.for("nodejs.util.promisify.custom");

module.exports = {
  ...{ format, inspect, parseArgs, promisify, TextDecoder, TextEncoder },
  /** @param {unknown} a @param {unknown} b */
  isDeepStrictEqual: (a, b) => isDeepEqual(a, b, true),
  /** @param {Function} child @param {Function} parent */
  inherits: (child, parent) => void Object.setPrototypeOf(child.prototype, parent.prototype),
};
