/** Whether two values hold the same, as Node's assertions see it.
 * @param {any} a @param {any} b @param {boolean} isStrict @param {object[]} above @returns {boolean} */
function isDeepEqual(a, b, isStrict, above = []) {
  if (Object.is(a, b) || above.includes(a)) return true;
  if (a === null || b === null || typeof a !== "object" || typeof b !== "object") return !isStrict && a == b;
  const tagOf = (/** @type {object} */ value) => Object.prototype.toString.call(value);
  if (tagOf(a) !== tagOf(b) || (isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
  if (a instanceof Date ? +a !== +b : [RegExp, Error, URL, URLSearchParams].some((Class) => a instanceof Class) && String(a) !== String(b)) return false;
  if (Array.isArray(a) && a.length !== b.length) return false;
  /** @param {unknown} x @param {unknown} y */
  const same = (x, y) => isDeepEqual(x, y, isStrict, [...above, a]);
  if (a instanceof Map || a instanceof Set) {
    if (a.size !== b.size || ![...a].every((x) => [...b].some((y) => same(x, y)))) return false;
  }
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => Object.hasOwn(b, key) && same(a[key], b[key]));
}

module.exports = { isDeepEqual };
