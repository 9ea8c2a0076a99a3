const loader = require("neo:loader");

/** @param {string | URL} importer */
exports.createRequire = (importer) =>
  loader.createRequire(String(importer).startsWith("file:") ? require("./url.cjs").fileURLToPath(importer) : String(importer));
