const promises = {
  /** @param {number} delay @param {unknown} value */
  setTimeout: (delay, value) => new Promise((resolve) => setTimeout(resolve, delay, value)),
  /** @param {unknown} value */
  setImmediate: (value) => new Promise((resolve) => setImmediate(resolve, value)),
};

module.exports = { ...{ setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate }, promises };
