import { json } from "neo";

const LOG_CHARS = 64 * 1024;
const SPLITS_TRIED = 20;
const DECLARATION = /^(\s|\/\/.*\n)*((async\s+)?function|class)\b/;
const AFTER_THE_END = /;(\s|\/\/.*(\n|$)|\/\*[^*]*\*\/)*$/;
const AsyncFunction = async function () {}.constructor;

/** JSON for the values that JSON would refuse or lose. @param {string} _ @param {unknown} value */
function plain(_, value) {
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Error ? String(value) : value;
}

/** @param {() => unknown} parse */
function parses(parse) {
  try {
    parse();
  } catch (error) {
    return !(error instanceof SyntaxError);
  }
  return true;
}

/** @param {string} code */
function evaluate(code) {
  const globalEval = eval;
  // The `throw` lets it be parsed without being run.
  if (parses(() => globalEval(`"use strict"; throw 0; ${code}`)) || !/\b(await|return)\b/.test(code)) {
    return globalEval(code);
  }
  // Only a function may await or return. To keep the last value too, it must return its last statement.
  const starts = Array.from(code.matchAll(/^|;|\n(?=[ \t]*\w)/g), (match) => match.index + match[0].length);
  const splits = starts
    .slice(-SPLITS_TRIED)
    .reverse()
    .filter((start) => !DECLARATION.test(code.slice(start)))
    .map((start) => [code.slice(0, start), `return (${code.slice(start).replace(AFTER_THE_END, "")}\n)`]);
  const isSound = (/** @type {string[]} */ halves) =>
    [...halves, halves.join("")].every((part) => parses(() => AsyncFunction(part)));
  const body = splits.find(isSound)?.join("") ?? code;
  return globalEval(`(async () => {${body}\n})()`);
}

/** The error with its line in the code, and without a stack that would point to this file. @param {any} error */
function placed(error) {
  const line = /<input>:(\d+)/.exec(error?.stack)?.[1];
  return { kind: error?.kind, message: `${error instanceof Error ? error : JSON.stringify(error, plain)}${line ? ` (line ${line})` : ""}` };
}

/** @param {{code: string, input?: unknown}} params */
export async function run({ code, input }) {
  let logs = "";
  const write = process.stderr.write.bind(process.stderr);
  const keep = (/** @type {unknown} */ text) => Boolean(logs.length > LOG_CHARS || (logs += text));
  process.stdout.write = process.stderr.write = keep;
  Object.assign(globalThis, { input });

  const value = await (async () => evaluate(code))().catch((error) => {
    write(logs);
    throw placed(error);
  });
  // A large whole number in the input arrives as a BigInt, and must leave as the number that it was.
  const given = new Set(json.stringify(input)?.match(/-?\d{16,}/g));
  const exact = (/** @type {string} */ key, /** @type {unknown} */ part) =>
    typeof part === "bigint" && given.has(String(part)) ? /** @type {any} */ (JSON).rawJSON(String(part)) : plain(key, part);
  const result = json.parse(JSON.stringify(value, exact) ?? "null");
  return { result, logs: logs.length > LOG_CHARS ? `${logs.slice(0, LOG_CHARS).toWellFormed()}… [cut]\n` : logs };
}
