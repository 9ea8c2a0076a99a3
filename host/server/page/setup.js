// Choosing a first model.

import { Action, Form } from "./actions.js";
import { call, post } from "./api.js";
import { html, useSignal } from "./libraries.js";
import { Field, TokenHint } from "./parts.js";
import { isOwner } from "./store.js";

function Choices() {
  const [key, local] = [useSignal(""), useSignal(/** @type {string[] | null} */ (null))];
  // Neo contacts no local service unasked.
  const look = async () => (local.value = (await call("GET", "/setup/ollama")).models);
  return html`<${Form} run=${() => post("/setup", { key: key.value.trim() })} submit="Use this key" beside=${html`<${Action} run=${look}>Look for Ollama<//>`}>
      <${Field} label="An Anthropic or OpenAI key" hint="It is kept in Neo's home" type="password" required autocomplete="off" value=${key.value} set=${(/** @type {string} */ text) => (key.value = text)} />
    <//>
    ${local.value?.length === 0 && html`<p>Ollama has no model yet. Get one with <code>ollama pull qwen3:8b</code>.</p>`}
    ${local.value && html`<div class="row">${local.value.map((model) => html`<${Action} run=${() => post("/setup", { model })}>Use ${model}<//>`)}</div>`}`;
}

export const Setup = () =>
  html`<section class="card stack setup">
    <h2>Choose a model</h2>
    <p class="quiet">Neuros can be called by name, as above. Plain words need a model.</p>
    ${isOwner.value ? html`<${Choices} />` : html`<${TokenHint} />`}
  </section>`;
