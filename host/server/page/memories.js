// What Neo remembers between conversations.

import { Action, confirmed, Form } from "./actions.js";
import { call, path, post } from "./api.js";
import { plain } from "./code.js";
import { html, useSignal } from "./libraries.js";
import { draft } from "./local.js";
import { Conflict, Field, Screen } from "./parts.js";
import { isOwner, useView } from "./store.js";

const SHOWN = 200;

/** @type {(props: { memory: { name: string, text: string, sources: string[] } }) => unknown} */
function Memory({ memory: { name, text, sources } }) {
  const [address, edit] = [path`/memories/${name}`, draft(`memory ${name}`, null)];
  const save = async () => {
    await call("PUT", address, edit.value);
    edit.value = null;
  };
  const forget = async () => (await confirmed({ title: "Forget this?", text, yes: "Forget" })) && call("DELETE", address);
  const form = html`<${Form} run=${save} submit="Save" beside=${html`<${Action} run=${() => (edit.value = null)}>Cancel<//>`}>
    ${edit.value && ![edit.value.was, edit.value.text.trim()].includes(text) && html`<${Conflict} what="It" keep=${() => (edit.value = { ...edit.value, was: text })} take=${() => (edit.value = null)} />`}
    <${Field} label=${name} isLong required value=${edit.value?.text} set=${(/** @type {string} */ now) => (edit.value = edit.value && { ...edit.value, text: now })} />
  <//>`;
  const shown = html`<p class="lines" dir="auto">${plain(text)}</p>
    ${sources.length > 0 && html`<p class="flow">The model wrote this after reading ${sources.join(", ")}.</p>`}
    <div class="row"><${Action} run=${() => (edit.value = { text, was: text })}>Edit<//><${Action} run=${forget}>Forget<//></div>`;
  return html`<div class="card stack memory" tabindex="-1">${edit.value ? form : shown}</div>`;
}

export function Memories() {
  /** @type {any[] | undefined} */
  const all = useView(isOwner.value && "/memories");
  const [typed, filter] = [draft("new memory", ""), useSignal("")];
  const found = all?.filter(({ text }) => text.toLowerCase().includes(filter.value.toLowerCase())) ?? [];
  const add = async () => {
    await post("/memories", { text: typed.value });
    typed.value = "";
  };
  const search = html`<input type="search" placeholder="Filter" aria-label="Filter memories" value=${filter.value} onInput=${(/** @type {any} */ event) => (filter.value = event.target.value)} />`;
  return html`<${Screen} title="Memories" needsTheToken>
    <${Form} run=${add} submit="Remember">
      <${Field} label="A new memory" hint="such as: I prefer metric units" isLong required value=${typed.value} set=${(/** @type {string} */ text) => (typed.value = text)} />
    <//>
    ${all && (all.length ? search : html`<p class="quiet">Neo remembers nothing yet.</p>`)}
    ${found.slice(0, SHOWN).map((memory) => html`<${Memory} key=${memory.name} memory=${memory} />`)}
    ${found.length > SHOWN && html`<p class="quiet">There are ${found.length - SHOWN} more. Use the filter to find them.</p>`}
  <//>`;
}
