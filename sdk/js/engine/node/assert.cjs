const { isDeepEqual } = require("./equal.cjs");
const { inspect } = require("./inspect.cjs");

class AssertionError extends Error {
  name = "AssertionError";
  code = "ERR_ASSERTION";
}

/** @param {unknown} holds @param {unknown} [message] */
function ok(holds, message = "The expression evaluated to a falsy value") {
  if (!holds) throw message instanceof Error ? message : new AssertionError(String(message));
}

/** @param {string} relation @param {(actual: any, expected: any) => boolean} holds */
function comparing(relation, holds) {
  /** @param {unknown} actual @param {unknown} expected @param {unknown} [message] */
  return (actual, expected, message) => {
    if (!holds(actual, expected)) ok(false, message ?? `Expected ${inspect(actual)} ${relation} ${inspect(expected)}`);
  };
}

/** @param {any} error @param {any} expected A pattern, a class, a function that checks it, its fields, or a message. */
function checkThrown(error, expected) {
  if (expected instanceof RegExp) return ok(expected.test(String(error)), error);
  if (typeof expected === "function") {
    const isAClass = expected === Error || expected.prototype instanceof Error;
    return ok(isAClass ? error instanceof expected : expected(error) === true, error);
  }
  if (expected instanceof Error) ok(String(error) === String(expected), error);
  for (const [key, value] of typeof expected === "object" ? Object.entries(expected) : []) {
    ok(value instanceof RegExp ? value.test(error[key]) : isDeepEqual(error[key], value, true), error);
  }
}

/** @param {boolean} isStrict */
function assertions(isStrict) {
  /** @param {unknown} a @param {unknown} b */
  const equal = (a, b) => Object.is(a, b) || (!isStrict && a == b);
  return Object.assign((/** @type {unknown} */ holds, /** @type {unknown} */ message) => ok(holds, message), {
    ok,
    AssertionError,
    fail: (message = "Failed") => ok(false, message),
    equal: comparing("to equal", equal),
    notEqual: comparing("not to equal", (a, b) => !equal(a, b)),
    strictEqual: comparing("to equal", Object.is),
    notStrictEqual: comparing("not to equal", (a, b) => !Object.is(a, b)),
    deepEqual: comparing("to equal", (a, b) => isDeepEqual(a, b, isStrict)),
    notDeepEqual: comparing("not to equal", (a, b) => !isDeepEqual(a, b, isStrict)),
    deepStrictEqual: comparing("to equal", (a, b) => isDeepEqual(a, b, true)),
    notDeepStrictEqual: comparing("not to equal", (a, b) => !isDeepEqual(a, b, true)),
    match: comparing("to match", (text, pattern) => pattern.test(text)),
    doesNotMatch: comparing("not to match", (text, pattern) => !pattern.test(text)),
    doesNotThrow: (/** @type {() => unknown} */ work) => void work(),
    /** @param {() => unknown} work @param {unknown} [expected] */
    throws(work, expected) {
      try {
        work();
      } catch (error) {
        return checkThrown(error, expected);
      }
      ok(false, "Missing expected exception.");
    },
    /** @param {any} work @param {unknown} [expected] */
    rejects: async (work, expected) =>
      (typeof work === "function" ? work() : work).then(() => ok(false, "Missing expected rejection."), (/** @type {unknown} */ error) => checkThrown(error, expected)),
  });
}

module.exports = Object.assign(assertions(false), { strict: assertions(true) });
