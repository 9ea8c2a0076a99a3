/** @param {unknown} value */
function checked(value) {
  if (typeof value === "string") return value;
  const message = `The "path" argument must be of type string. Received ${value === null ? "null" : typeof value}`;
  throw Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_TYPE" });
}

const isAbsolute = (/** @type {string} */ path) => checked(path).startsWith("/");

/** Its names, without `.`, and with `..` only at the start. @param {string} path */
function namesOf(path) {
  /** @type {string[]} */
  const names = [];
  for (const name of path.split("/")) {
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name !== "" && name !== "." && !(name === ".." && isAbsolute(path))) names.push(name);
  }
  return names;
}

/** @param {string} path */
function normalize(path) {
  const normal = (isAbsolute(path) ? "/" : "") + namesOf(path).join("/") || ".";
  return path.endsWith("/") && normal !== "/" ? `${normal}/` : normal;
}

/** @param {string[]} paths */
const join = (...paths) => normalize(paths.filter(checked).join("/"));

/** @param {string[]} paths */
function resolve(...paths) {
  const start = paths.findLastIndex(isAbsolute);
  return `/${namesOf((start < 0 ? [process.cwd(), ...paths] : paths.slice(start)).join("/")).join("/")}`;
}

/** @param {string} from @param {string} to */
function relative(from, to) {
  const [here, there] = [namesOf(resolve(from)), namesOf(resolve(to))];
  let shared = 0;
  while (shared < here.length && here[shared] === there[shared]) shared++;
  return [...here.slice(shared).map(() => ".."), ...there.slice(shared)].join("/");
}

/** @param {string} path */
function parse(path) {
  const root = isAbsolute(path) ? "/" : "";
  const trimmed = path.replace(/\/+$/, "");
  const slash = trimmed.lastIndexOf("/");
  const base = trimmed.slice(slash + 1);
  const ext = base.lastIndexOf(".") > 0 && base !== ".." ? base.slice(base.lastIndexOf(".")) : "";
  return { root, dir: trimmed.slice(0, Math.max(slash, 0)) || root, base, ext, name: base.slice(0, base.length - ext.length) };
}

/** @param {{root?: string, dir?: string, base?: string, name?: string, ext?: string}} parts */
function format({ root = "", dir = "", name = "", ext = "", base = "" }) {
  const file = base || name + (ext && !ext.startsWith(".") ? `.${ext}` : ext);
  return dir && dir !== root ? `${dir}/${file}` : root + file;
}

/** @param {string} path */
function basename(path, suffix = "") {
  const { base } = parse(path);
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

const dirname = (/** @type {string} */ path) => parse(path).dir || ".";
const extname = (/** @type {string} */ path) => parse(path).ext;

const path = { sep: "/", delimiter: ":", isAbsolute, normalize, join, resolve, relative, parse, format, basename, dirname, extname };
module.exports = Object.assign(path, { posix: path });
