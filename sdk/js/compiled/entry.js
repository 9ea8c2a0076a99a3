// The component's `run`, around the neuro's own.

import "./transport.js";
import { json } from "neo";
import { run as ownRun } from "neo:main";
import { origin } from "./places.js";

const KINDS = ["invalid-input", "denied", "quota", "timeout", "unsupported", "failed"];

/** @param {string} params */
export async function run(params) {
  try {
    return json.stringify(await ownRun(json.parse(params))) ?? "{}";
  } catch (error) {
    throw failure(error);
  }
}

/** What was thrown, with the file and line that threw it. The whole stack goes to the log. @param {any} error */
function failure(error) {
  const hasKind = KINDS.includes(error?.kind);
  const headline = error?.message && (hasKind || error.name === "Error") ? error.message : String(error);
  const { neoOrigins } = /** @type {any} */ (globalThis);
  const frames = String(error?.stack ?? "")
    .split("\n")
    .map((frame) => [frame.split("@")[0] || "<anonymous>", origin(neoOrigins, frame)])
    .filter(([, place]) => place);
  const kind = hasKind ? error.kind : "failed";
  if (frames.length === 0) return { kind, message: headline };
  console.error([headline, ...frames.map(([name, place]) => `    at ${name} (${place})`)].join("\n"));
  return { kind, message: `${headline} (${frames[0][1]})` };
}
