// The box to write in, with its attachments and the conversation's settings.

import { act, Action } from "./actions.js";
import { html, useEffect, useRef } from "./libraries.js";
import { Advice } from "./markdown.js";
import { send, stop, unsent } from "./messages.js";
import { Fold } from "./parts.js";

const MODES = ["read-only", "strict", "balanced", "autonomous"];
/** @type {Record<string, string>} */
const TODO_MARKS = { open: "○", doing: "◐", done: "✓", dropped: "–" };

/** @typedef {import("./turns.js").Turn} Turn */

/** A choice is a command, which may wait behind a running turn. @type {(props: { cid: string, overview: any, open: Turn[] }) => unknown} */
function Settings({ cid, overview: { profile, profiles, mode, model, models, goal, problem }, open }) {
  /** @type {(name: string) => string | undefined} */
  const waiting = (name) => open.findLast(({ message }) => message.startsWith(`/${name} `))?.message.slice(name.length + 2);
  /** @type {(label: string, current: string | null, all: string[]) => unknown} */
  const choice = (label, current, all) => {
    const name = label.toLowerCase();
    const chosen = waiting(name) ?? current ?? "none";
    const options = [...new Set([...all, chosen])];
    /** @type {(event: { currentTarget: HTMLSelectElement }) => void} */
    const onChange = ({ currentTarget: select }) => {
      const wanted = select.value;
      // It shows the new one when the server has it.
      select.value = chosen;
      act(() => send(cid, `/${name} ${wanted}`));
    };
    return html`<label><span>${label}</span>
      <select aria-label=${label} value=${chosen} disabled=${options.length < 2} onChange=${onChange}>${options.map((option) => html`<option key=${option}>${option}</option>`)}</select>
    </label>`;
  };
  const waits = open.length > 1 && ["profile", "mode", "model"].some(waiting);
  return html`<div class="settings">
    ${choice("Profile", profile, profiles)}${choice("Mode", mode, MODES)}${choice("Model", model, models)}
    ${waits && html`<span>It applies once this turn ends.</span>`}
    ${goal && html`<span>Goal: ${goal.text}</span>`}
    ${problem && html`<span class="trouble"><${Advice} text=${problem} /></span>`}
  </div>`;
}

/** @type {(props: { todos: { text: string, status: string }[] }) => unknown} */
const Todos = ({ todos }) =>
  html`<${Fold} summary="To do: ${todos.filter(({ status }) => status === "done").length} of ${todos.length} done">
    <ul class="bare">${todos.map(({ text, status }) => html`<li><span role="img" aria-label=${status}>${TODO_MARKS[status]}</span> ${text}</li>`)}</ul>
  <//>`;

/** @type {(props: { cid: string, isNew: boolean, overview: any, turns?: import("./store.js").Conversation["turns"] }) => unknown} */
export function Composer({ cid, isNew, overview, turns = [] }) {
  const { text, files } = unsent(isNew ? "" : cid);
  const [input, picker] = [useRef(/** @type {HTMLElement | null} */ (null)), useRef(/** @type {HTMLElement | null} */ (null))];
  const open = turns.map((turn) => turn.value).filter((turn) => !turn.status);
  const isRunning = open.length > 0;

  // On a phone, that would cover half of the conversation with a keyboard.
  useEffect(() => void (matchMedia("(pointer: coarse)").matches || input.current?.focus()), [cid]);
  useEffect(() => {
    /** @type {(event: KeyboardEvent) => void} */
    const stopOnEscape = ({ key, repeat, isComposing, target }) => {
      const isElsewhere = document.querySelector("dialog, :popover-open") || (target instanceof Element && target.closest("nav"));
      if (key === "Escape" && isRunning && !repeat && !isComposing && !isElsewhere) act(() => stop(cid));
    };
    addEventListener("keydown", stopOnEscape);
    return () => removeEventListener("keydown", stopOnEscape);
  }, [cid, isRunning]);

  // The box is emptied first, so a second press has nothing to send.
  const submit = () => {
    const [words, attached] = [text.value, files.value];
    if (!words.trim() && attached.length === 0) return;
    [text.value, files.value] = ["", []];
    if (["/new", "/setup"].includes(words.trim())) return void (location.hash = "#/");
    /** @type {(error: unknown) => never} */
    const putBack = (error) => {
      [text.value, files.value] = [words + text.value, [...attached, ...files.value]];
      throw error;
    };
    act(() => send(cid, words, attached).catch(putBack));
  };
  /** @type {(event: KeyboardEvent) => void} */
  const onKeyDown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  };
  /** @type {(event: Event, more: FileList | null | undefined) => void} */
  const attach = (event, more) => {
    if (!more?.length) return;
    event.preventDefault();
    files.value = [...files.value, ...more];
  };
  /** Copied cells come with a picture of themselves. @type {(event: ClipboardEvent) => unknown} */
  const onPaste = (event) => event.clipboardData?.types.includes("text/html") && event.clipboardData.getData("text/plain") || attach(event, event.clipboardData?.files);
  /** @type {(event: Event & { currentTarget: HTMLInputElement }) => void} */
  const onPicked = (event) => {
    attach(event, event.currentTarget.files);
    event.currentTarget.value = "";
  };
  const chips = files.value.map(
    (/** @type {File} */ file) =>
      html`<button type="button" aria-label="Remove ${file.name}" onClick=${() => (files.value = files.value.filter((/** @type {File} */ own) => own !== file))}>${file.name} ✕</button>`,
  );
  return html`<div class="composer" onDragOver=${(/** @type {DragEvent} */ event) => event.preventDefault()} onDrop=${(/** @type {DragEvent} */ event) => attach(event, event.dataTransfer?.files)}>
    ${overview?.todos.length > 0 && html`<${Todos} todos=${overview.todos} />`}
    ${chips.length > 0 && html`<div class="row chips">${chips}</div>`}
    <div class="box">
      <input ref=${picker} type="file" multiple hidden onChange=${onPicked} />
      <button type="button" class="icon" aria-label="Attach files" onClick=${() => picker.current?.click()}>+</button>
      <textarea ref=${input} rows="1" placeholder="Message Neo" aria-label="Message" dir="auto" value=${text.value}
        onInput=${(/** @type {any} */ event) => (text.value = event.target.value)} onKeyDown=${onKeyDown} onPaste=${onPaste} />
      ${isRunning && html`<${Action} run=${() => stop(cid)}>Stop<//>`}
      <button type="button" class="primary" onClick=${submit}>Send</button>
    </div>
    ${overview && html`<${Settings} cid=${cid} overview=${overview} open=${open} />`}
  </div>`;
}
