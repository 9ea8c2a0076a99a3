// The code of every installed Agent Skill. It only hands out the skill's text, a page at a time.

import { Failure, prompt } from "neo";
// @ts-expect-error: it is made when the skill is packed.
import texts from "./texts.json";

const PAGE = 10_000;

/** @param {{file?: string, page: number}} params */
export async function run({ file, page }) {
  const files = Object.keys(texts);
  const name = file?.replace(/^\.\//, "");
  if (name !== undefined && !files.includes(name)) {
    throw new Failure(`it has no file ${name}; it has: ${files.join(", ") || "none"}`, "invalid-input");
  }
  const text = name === undefined ? (prompt() ?? "") : texts[name];
  const pages = Math.max(1, Math.ceil(text.length / PAGE));
  if (page > pages) throw new Failure(`that text has ${pages} page(s)`, "invalid-input");
  return { text: text.slice((page - 1) * PAGE, page * PAGE).toWellFormed(), pages, files, replan: true };
}
