// Shows values as Node does, since scripts' readers expect that layout.

const MOST_ITEMS = 100;
const CUSTOM = Symbol.for("nodejs.util.inspect.custom");

/** @typedef {{depth: number, breakLength: number, maxArrayLength: number, above: object[], indent: number, deepest: number}} State */

/** @param {unknown} value @param {any} [options] */
function inspect(value, options) {
  const { depth = 2, breakLength = 80, maxArrayLength = MOST_ITEMS } = typeof options === "object" && options ? options : {};
  const limits = { depth: depth ?? Infinity, breakLength, maxArrayLength: maxArrayLength ?? Infinity };
  return show(value, { ...limits, above: [], indent: 0, deepest: 0 });
}
inspect.custom = CUSTOM;

/** @param {string} text */
function quoted(text) {
  const quote = ["'", '"', "`"].find((mark) => !text.includes(mark)) ?? "'";
  const escaped = JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"');
  const short = escaped.replace(/\\\\|\\u00(..)/g, (all, code) => (code ? `\\x${code.toUpperCase()}` : all));
  return quote + short.replaceAll(quote, `\\${quote}`) + quote;
}

/** @param {any} value @param {State} state @returns {string} */
function show(value, state) {
  if (typeof value === "string") {
    const isLong = value.length > Math.max(16, state.breakLength - state.indent - 4);
    return (isLong ? value.split(/(?<=\n)/) : [value]).map(quoted).join(` +\n${" ".repeat(state.indent + 2)}`);
  }
  if (typeof value === "bigint") return `${value}n`;
  if (Object.is(value, -0)) return "-0";
  if (value !== Object(value)) return String(value);
  if (state.above.includes(value)) return "[Circular *1]";
  if (typeof value[CUSTOM] === "function") {
    const own = value[CUSTOM](state.depth, {}, inspect);
    return typeof own === "string" ? own : show(own, state);
  }
  const name = Object.getPrototypeOf(value) === null ? "[Object: null prototype]" : value.constructor?.name || "Object";
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value);
  const keys = Reflect.ownKeys(value).filter((key) => isShown(value, key, isList));
  const whole = asAWhole(value, state);
  if (whole !== undefined && keys.length === 0) return whole;

  const size = isList ? value.length : value instanceof Map || value instanceof Set ? value.size : undefined;
  const label = whole ?? (name === "Object" || name === "Array" ? "" : size === undefined ? name : `${name}(${size})`);
  const [open, close] = [`${label && `${label} `}${isList ? "[" : "{"}`, isList ? "]" : "}"];
  if (keys.length === 0 && !size) return open + close;
  const level = state.above.length;
  if (level > state.depth) return name.startsWith("[") ? name : `[${name}]`;

  state.above.push(value);
  state.deepest = level;
  state.indent += 2;
  const parts = [...items(value, isList, state), ...keys.map((key) => field(value, key, state))];
  state.indent -= 2;
  state.above.pop();
  const text = laidOut(parts, open, close, isList ? value : undefined, state);
  return level === 0 && text.includes("[Circular *1]") ? `<ref *1> ${text}` : text;
}

/** @param {object} value @param {string | symbol} key @param {boolean} isList */
function isShown(value, key, isList) {
  if (value instanceof Error && (key === "stack" || key === "message" || key === "name")) return false;
  if (value instanceof Error && key === "cause") return true;
  return Object.prototype.propertyIsEnumerable.call(value, key) && !(isList && /^\d+$/.test(String(key)));
}

/** @param {any} value @param {State} state */
function asAWhole(value, state) {
  if (typeof value === "function") {
    if (/^class\b/.test(Function.prototype.toString.call(value))) return `[class ${value.name || "(anonymous)"}]`;
    return `[${value.constructor?.name ?? "Function"}${value.name ? `: ${value.name}` : " (anonymous)"}]`;
  }
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof RegExp || value.constructor?.name === "URL") return String(value);
  if (!(value instanceof Error)) return undefined;
  const frames = String(value.stack ?? "").split("\n").filter((frame) => /^ +at /.test(frame) && !/\((neo:|native)/.test(frame));
  return frames.length === 0 ? `[${value}]` : [value, ...frames].join(`\n${" ".repeat(state.indent)}`);
}

/** @param {any} value @param {boolean} isList @param {State} state */
function items(value, isList, state) {
  if (value instanceof Map) return Array.from(value, ([key, item]) => `${show(key, state)} => ${show(item, state)}`);
  if (value instanceof Set) return Array.from(value, (item) => show(item, state));
  if (!isList) return [];
  const shown = Array.from(value.slice(0, state.maxArrayLength), (item) => show(item, state));
  const rest = value.length - shown.length;
  return rest > 0 ? [...shown, `... ${rest} more item${rest > 1 ? "s" : ""}`] : shown;
}

/** @param {object} value @param {string | symbol} key @param {State} state */
function field(value, key, state) {
  const { get, set, value: item } = Object.getOwnPropertyDescriptor(value, key) ?? {};
  const name = typeof key === "symbol" ? `[${String(key)}]` : /^[a-z_][\w]*$/i.test(key) ? key : quoted(key);
  return `${name}: ${get && set ? "[Getter/Setter]" : get ? "[Getter]" : set ? "[Setter]" : show(item, state)}`;
}

/** On one line if that fits, and it holds at most two levels.
 * @param {string[]} parts @param {string} open @param {string} close @param {any} list @param {State} state */
function laidOut(parts, open, close, list, state) {
  const lines = list && parts.length > 6 ? inColumns(parts, list, state) : parts;
  const width = parts.reduce((sum, part) => sum + part.length + 2, state.indent + open.length + 10);
  const isShallow = state.deepest - state.above.length < 3;
  if (lines === parts && isShallow && width <= state.breakLength && ![open, ...parts].some((part) => part.includes("\n"))) {
    return `${open} ${parts.join(", ")} ${close}`;
  }
  const newLine = `\n${" ".repeat(state.indent)}`;
  return `${open}${newLine}  ${lines.join(`,${newLine}  `)}${newLine}${close}`;
}

/** Short items of a long list share lines, in a roughly square block. @param {string[]} parts @param {any} list @param {State} state */
function inColumns(parts, list, state) {
  const cells = parts.slice(0, state.maxArrayLength);
  const total = cells.reduce((sum, cell) => sum + cell.length + 2, 0);
  const widest = cells.reduce((most, cell) => Math.max(most, cell.length), 0) + 2;
  if (widest * 3 + state.indent >= state.breakLength || (total / widest <= 5 && widest > 8)) return parts;
  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / parts.length), 1);
  const square = Math.round(Math.sqrt(2.5 * typical * cells.length) / typical);
  const columns = Math.min(square, Math.floor((state.breakLength - state.indent) / widest), 12);
  if (columns <= 1) return parts;

  const widthOf = (/** @type {number} */ column) => Math.max(...cells.filter((_, at) => at % columns === column).map((cell) => cell.length));
  const widths = Array.from({ length: columns }, (_, column) => widthOf(column));
  const isNumeric = parts.every((_, at) => ["number", "bigint"].includes(typeof list[at]));
  const lines = [];
  for (let start = 0; start < cells.length; start += columns) {
    const row = cells.slice(start, start + columns);
    const padded = row.map((cell, at) => (isNumeric ? `${cell}, `.padStart(widths[at] + 2) : `${cell}, `.padEnd(widths[at] + 2)));
    lines.push(padded.join("").trimEnd().slice(0, -1));
  }
  return [...lines, ...parts.slice(cells.length)];
}

/** @type {Record<string, (value: any) => string>} */
const SPECIFIERS = {
  s: (value) => (typeof value === "string" ? value : value?.toString === Object.prototype.toString || Array.isArray(value) || value !== Object(value) ? inspect(value, { depth: 0 }) : String(value)),
  d: (value) => inspect(typeof value === "bigint" ? value : Number(value)),
  i: (value) => inspect(typeof value === "bigint" ? value : parseInt(value)),
  f: (value) => inspect(parseFloat(value)),
  j: (value) => JSON.stringify(value),
  o: (value) => inspect(value, { depth: 4 }),
  O: (value) => inspect(value),
  c: () => "",
};

/** @param {unknown[]} values */
function format(...values) {
  const [first, ...rest] = values;
  const fill = (/** @type {string} */ mark) => (mark === "%%" ? "%" : rest.length > 0 ? SPECIFIERS[mark[1]](rest.shift()) : mark);
  const filled = typeof first === "string" && rest.length > 0 ? [first.replace(/%[sdifjoOc%]/g, fill), ...rest] : values;
  return filled.map((value) => (typeof value === "string" ? value : inspect(value))).join(" ");
}

module.exports = { inspect, format };
