// Editing a JavaScript or Python neuro, and running its tests.

import { Action, act, ask, confirmed } from "./actions.js";
import { call, path, post } from "./api.js";
import { Code, Highlighted, languageOf, plain } from "./code.js";
import { html, useSignal } from "./libraries.js";
import { draft } from "./local.js";
import { Conflict, counted } from "./parts.js";

/** @type {(props: { cases: { name: string, faults: string[], logs: string }[] }) => unknown} */
function Results({ cases }) {
  const failed = cases.filter(({ faults }) => faults.length);
  if (cases.length === 0) return html`<p>It has no tests. They go in <code>tests.toml</code>.</p>`;
  return html`<p class=${failed.length ? "trouble" : "fine"}>${cases.length - failed.length} of ${counted(cases.length, "test")} passed.</p>
    ${failed.map(({ name, faults, logs }) => html`<b>${name}</b><${Code} text=${plain([...faults, logs].join("\n").trim())} />`)}`;
}

/** `saved` has each file as it is on disk. @type {(props: { name: string, saved: { files: Record<string, string> } }) => unknown} */
export function Editor({ name, saved: { files } }) {
  /** Each with the text that it was made from. @type {import("@preact/signals").Signal<Record<string, { text: string, was: string | null }>>} */
  const edits = draft(`edits ${name}`, {});
  const names = [...new Set([...Object.keys(files), ...Object.keys(edits.value)])];
  const chosen = useSignal("");
  const shown = names.includes(chosen.value) ? chosen.value : (names.find((own) => own.startsWith("main.")) ?? names[0]);
  const tested = useSignal(/** @type {{ of: string, cases: any[] } | null} */ (null));
  const [edit, onDisk] = [edits.value[shown], files[shown] ?? null];
  const text = edit?.text ?? onDisk;

  /** @type {(file: string, now?: { text: string, was: string | null }) => void} */
  const put = (file, now) => {
    const others = Object.entries(edits.value).filter(([own]) => own !== file);
    edits.value = Object.fromEntries(now && now.text !== files[file] ? [...others, [file, now]] : others);
  };
  const save = async () => {
    const sent = edits.value;
    const now = await call("PUT", path`/skills/${name}/source`, { files: sent });
    // What was typed meanwhile stays, as an edit of what is saved now.
    const later = Object.entries(edits.value).filter(([file, own]) => own.text !== sent[file]?.text);
    edits.value = Object.fromEntries(later.map(([file, own]) => [file, { ...own, was: sent[file]?.text ?? own.was }]));
    return now.files;
  };
  const test = async () => {
    tested.value = null;
    tested.value = { of: JSON.stringify(await save()), cases: await post(path`/skills/${name}/test`) };
  };
  const addAFile = async () => {
    const file = (await ask({ title: "A new file", text: "Name", value: "", yes: "Add" }))?.trim();
    if (file && !names.includes(file)) put(file, { text: "", was: null });
    if (file) chosen.value = file;
  };
  /** @type {(event: KeyboardEvent) => void} */
  const onKeyDown = (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    if (!event.repeat) act(save);
  };
  const conflict = html`<${Conflict} what=${shown} keep=${() => put(shown, { text, was: onDisk })} take=${() => put(shown)} />`;
  const discard = async () => (await confirmed({ title: `Discard your changes to ${shown}?`, text: "They are not saved.", yes: "Discard" })) && put(shown);
  const isEdited = Object.keys(edits.value).length > 0;
  return html`<section class="card stack" tabindex="-1" onKeyDown=${onKeyDown}>
    <h2>Code</h2>
    <div class="row">
      ${names.map((own) => html`<button type="button" aria-pressed=${own === shown} onClick=${() => (chosen.value = own)}>${own}${edits.value[own] && " •"}</button>`)}
      <${Action} class="link" run=${addAFile}>Add a file<//>
    </div>
    ${edit && edit.was !== onDisk && edit.text !== onDisk && conflict}
    <div class="editor">
      <pre aria-hidden="true"><${Highlighted} text=${`${text}\n`} language=${languageOf(shown)} /></pre>
      <textarea key=${shown} aria-label=${shown} spellcheck=${false} autocapitalize="off" value=${text}
        onInput=${(/** @type {any} */ event) => put(shown, { text: event.target.value, was: edit ? edit.was : onDisk })} />
    </div>
    <div class="row">
      <${Action} class="primary" run=${save}>Save<//>
      <${Action} run=${test}>Save and test<//>
      ${edit && html`<${Action} run=${discard}>Discard<//>`}
      <span class="quiet">${isEdited ? "Not saved" : "Saved"}</span>
    </div>
    <div class="stack tests" role="status">${!isEdited && tested.value?.of === JSON.stringify(files) && html`<${Results} cases=${tested.value.cases} />`}</div>
  </section>`;
}
