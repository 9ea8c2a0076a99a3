const path = require("./path.cjs");

/** @param {string | URL} url */
function fileURLToPath(url) {
  const { protocol, pathname } = new URL(url);
  if (protocol !== "file:") throw new TypeError("The URL must be of scheme file");
  return decodeURIComponent(pathname);
}

/** @param {string} file */
const pathToFileURL = (file) => new URL(`file://${path.resolve(file).replace(/[%?#\\\n\r\t]/g, encodeURIComponent)}`);

module.exports = { ...{ URL, URLSearchParams }, fileURLToPath, pathToFileURL };
