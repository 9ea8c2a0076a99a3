// What a turn changed, with its files, their diffs, and undo.

import { Action, confirmed } from "./actions.js";
import { download, path, post, Refusal } from "./api.js";
import { Diff, plain } from "./code.js";
import { html, useSignal } from "./libraries.js";
import { counted } from "./parts.js";
import { pictureType, WrittenPicture } from "./pictures.js";
import { useAnswer } from "./store.js";

const LISTED = 6;
const LISTED_MORE = 20;
const FORCE = /; to (un|re)do entry \d+ anyway, add --force[^;]*$/;

/** @typedef {{ path: string, change: string, is_folder?: boolean }} ChangedFile */
/** @typedef {{ id: number, state: string, files: ChangedFile[], irreversible: string[], kept: string[] }} Entry */

/** @type {(props: { id: number, file: string }) => unknown} */
function FileDiff({ id, file }) {
  const answer = useAnswer(path`/diff?id=${id}&path=${file}`);
  return answer && (answer.status === 200 ? html`<${Diff} text=${answer.body.diff} />` : html`<p class="trouble">${answer.body.message}</p>`);
}

/** @type {(entry: Entry) => Promise<void>} */
async function restore({ id, state }) {
  const address = state === "done" ? "/undo" : "/redo";
  try {
    await post(address, { id });
  } catch (error) {
    if (!(error instanceof Refusal && FORCE.test(error.message))) throw error;
    const text = `${error.message.replace(FORCE, "").replace(/^n/, "N")}. If you overwrite that, Neo keeps a copy.`;
    if (await confirmed({ title: "Overwrite later work?", text, yes: "Overwrite" })) await post(address, { id, force: true });
  }
}

/** @type {(props: { entry: Entry, isFinal: boolean }) => unknown} */
export function Changes({ entry, isFinal }) {
  const { id, state, irreversible, kept } = entry;
  const [showsDiffs, page] = [useSignal(false), useSignal(/** @type {number | null} */ (null))];
  const isGits = (/** @type {ChangedFile} */ file) => /(^|\/)\.git(\/|$)/.test(file.path);
  const own = entry.files.filter((file) => !isGits(file));
  const files = own.some((file) => !file.is_folder) ? own.filter((file) => !file.is_folder) : own;
  const [start, end] = page.value === null ? [0, LISTED] : [page.value * LISTED_MORE, (page.value + 1) * LISTED_MORE];
  const isDone = state === "done";

  const lines = files.slice(start, end).map((file) => {
    const [address, exists] = [path`/log/${id}/file?path=${file.path}`, isDone && file.change !== "deleted" && !file.is_folder];
    return html`<li key=${file.path} class="stack">
      <div class="row">
        <span class="grows">${file.change} <code>${plain(file.path)}</code></span>
        ${exists && html`<${Action} class="link" aria-label="Download ${file.path}" run=${() => download(address, file.path.split("/").at(-1) ?? "")}>Download<//>`}
      </div>
      ${exists && isFinal && pictureType(file.path) && html`<${WrittenPicture} file=${file.path} address=${address} />`}
      ${showsDiffs.value && html`<${FileDiff} id=${id} file=${file.path} />`}
    </li>`;
  });
  const what = files.length === 0 ? "Git's files" : counted(files.length, files[0].is_folder ? "folder" : "file");
  const heading = html`<div class="row">
    <b class="grows">${what} changed${isDone ? "" : `, and ${state.replace("-", " ")}`}</b>
    <${Action} run=${() => restore(entry)}>${isDone ? "Undo" : "Redo"}<//>
    ${files.length > 0 && html`<button type="button" aria-expanded=${showsDiffs.value} onClick=${() => (showsDiffs.value = !showsDiffs.value)}>Diff</button>`}
  </div>`;
  const turnPage = () => (page.value = page.value === null || end >= files.length ? 0 : page.value + 1);
  return html`<div class="card changes stack">
    ${entry.files.length > 0 && heading}
    <ul class="bare stack">
      ${lines}
      ${files.length > end - start &&
      html`<li><button type="button" class="link" onClick=${turnPage}>${end < files.length ? `${files.length - end} more` : "Back to the first"}</button></li>`}
      ${files.length > 0 && own.length < entry.files.length && html`<li class="quiet">and git's own files</li>`}
      ${irreversible.map((lasting) => html`<li class="quiet">Cannot be undone: ${plain(lasting)}</li>`)}
      ${kept.map((left) => html`<li class="quiet">Kept: ${plain(left)}</li>`)}
    </ul>
  </div>`;
}
