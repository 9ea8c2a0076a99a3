/** Plain words need no formatter, which would cost a short script most of its fuel to load. @param {unknown[]} values */
function format(values) {
  const isPlain = values.every((value) => typeof value === "string" && !value.includes("%"));
  return isPlain ? values.join(" ") : require("../node/inspect.cjs").format(...values);
}

const [starts, counts] = [new Map(), new Map()];
let indent = "";

/** @param {"stdout" | "stderr"} stream */
function printer(stream) {
  /** @param {unknown[]} values */
  return (...values) => {
    const text = format(values);
    process[stream].write(`${indent ? text.replace(/^/gm, indent) : text}\n`);
  };
}

const [log, error] = [printer("stdout"), printer("stderr")];
const timeLog = (label = "default") => log(`${label}: ${(performance.now() - starts.get(label)).toFixed(3)}ms`);

/** @param {any} data @param {string[]} [wanted] */
function table(data, wanted) {
  if (typeof data !== "object" || data === null) return log(data);
  const shown = (/** @type {unknown} */ value) => require("../node/inspect.cjs").inspect(value, { depth: 0, breakLength: Infinity });
  const entries = Object.entries(data).map(([index, row]) => [index, typeof row === "object" && row ? row : { Values: row }]);
  const columns = wanted ?? [...new Set(entries.flatMap(([, row]) => Object.keys(row)))];
  const head = ["(index)", ...columns];
  const rows = entries.map(([index, row]) => [index, ...columns.map((name) => (name in row ? shown(row[name]) : ""))]);
  const widths = head.map((name, at) => rows.reduce((most, row) => Math.max(most, row[at].length), name.length));
  const line = (/** @type {string[]} */ cells) => `│ ${cells.map((cell, at) => cell.padEnd(widths[at])).join(" │ ")} │`;
  const rule = (/** @type {string} */ [start, between, end]) => start + widths.map((width) => "─".repeat(width + 2)).join(between) + end;
  log([rule("┌┬┐"), line(head), rule("├┼┤"), ...rows.map(line), rule("└┴┘")].join("\n"));
}

exports.console = {
  ...{ log, info: log, debug: log, warn: error, error, trace: error, timeLog, timeEnd: timeLog, table },
  /** @param {unknown} value @param {object} [options] */
  dir: (value, options) => log(require("../node/inspect.cjs").inspect(value, options)),
  /** @param {unknown} holds @param {unknown[]} values */
  assert: (holds, ...values) => void (holds || error(["Assertion failed", format(values)].filter(Boolean).join(": "))),
  time: (label = "default") => void starts.set(label, performance.now()),
  count: (label = "default") => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  /** @param {unknown[]} title */
  group(...title) {
    if (title.length > 0) log(...title);
    indent += "  ";
  },
  groupEnd: () => void (indent = indent.slice(2)),
};
