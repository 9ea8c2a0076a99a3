const DEEPEST = 4;
const MOST_ITEMS = 100;

/** A value on one line, much as Node shows it. @param {any} value @param {object[]} above @returns {string} */
function inspect(value, above = []) {
  if (typeof value === "string") return above.length > 0 ? JSON.stringify(value) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if (value instanceof Error) {
    const frames = above.length > 0 ? [] : (value.stack ?? "").split("\n").filter((frame) => /\.m?js:\d/.test(frame));
    return [String(value), ...frames.filter((frame) => !frame.includes("(neo:"))].join("\n");
  }
  if (above.includes(value)) return "[Circular]";
  if (typeof value.toJSON === "function") return String(value.toJSON());
  const name = value.constructor?.name ?? "Object";
  if (above.length > DEEPEST) return `[${name}]`;

  const inner = (/** @type {unknown} */ item) => inspect(item, [...above, value]);
  const isList = Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value);
  const all = isList || value instanceof Map ? Array.from(/** @type {any} */ (value)) : Object.entries(value);
  const parts = all.slice(0, MOST_ITEMS).map((/** @type {any} */ item) => {
    if (isList) return inner(item);
    return value instanceof Map ? `${inner(item[0])} => ${inner(item[1])}` : `${item[0]}: ${inner(item[1])}`;
  });
  if (all.length > MOST_ITEMS) parts.push(`… ${all.length - MOST_ITEMS} more`);
  const label = name === "Object" || name === "Array" ? "" : `${name} `;
  return label + (isList ? `[${parts.join(", ")}]` : parts.length > 0 ? `{ ${parts.join(", ")} }` : "{}");
}

/** @param {unknown[]} values */
function format([first, ...rest]) {
  /** @param {string} mark */
  function fill(mark) {
    if (mark === "%%" || rest.length === 0) return mark === "%%" ? "%" : mark;
    const value = rest.shift();
    if (mark === "%i") return String(parseInt(String(value)));
    return mark === "%c" ? "" : mark === "%j" ? JSON.stringify(value) : inspect(value);
  }
  const start = typeof first === "string" && rest.length > 0 ? first.replace(/%[sdifoOjc%]/g, fill) : inspect(first);
  return [start, ...rest.map((value) => inspect(value))].join(" ");
}

/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  const [starts, counts] = [new Map(), new Map()];
  let indent = "";
  /** @param {unknown[]} values */
  const log = (...values) => console.write(`${indent}${values.length > 0 ? format(values) : ""}\n`);
  const timeLog = (label = "default") => log(`${label}: ${(platform.now() - starts.get(label)).toFixed(3)}ms`);

  const console = {
    /** Everything goes through this, so a script can take it over. */
    write: platform.log,
    ...{ log, info: log, warn: log, error: log, debug: log, trace: log, timeLog, timeEnd: timeLog },
    dir: (/** @type {unknown} */ value) => log(value),
    table: (/** @type {object} */ rows) => Object.entries(rows).forEach(([key, row]) => log(`${key}:`, row)),
    /** @param {unknown} holds @param {unknown[]} values */
    assert: (holds, ...values) => void (holds || log("Assertion failed", ...values)),
    time: (label = "default") => void starts.set(label, platform.now()),
    count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
    /** @param {unknown[]} title */
    group(...title) {
      if (title.length > 0) log(...title);
      indent += "  ";
    },
    groupEnd: () => void (indent = indent.slice(2)),
  };
  return { console };
}
