// The list of neuros, those that do not load, and making a new one.

import { Form } from "./actions.js";
import { post } from "./api.js";
import { Code, plain } from "./code.js";
import { html, useSignal } from "./libraries.js";
import { kept, neuroAddress } from "./local.js";
import { Dialog, Field, Screen } from "./parts.js";
import { useView } from "./store.js";

/** Only one that `isLoaded` is known to work. @type {(props: { neuro: any, isLoaded?: boolean }) => unknown} */
export function Badges({ neuro: { origin, installed, capabilities, granted, problem, requests }, isLoaded }) {
  const own = origin === "bundled" ? "bundled" : capabilities.mcp ? "MCP, unsandboxed" : capabilities.plan ? "workflow" : "yours";
  const asksForMore = requests.some((/** @type {any} */ request) => request.is_new);
  return html`<span class="badge">${installed ? `installed, ${installed.signed ? "signed" : "unsigned"}` : own}</span>
    ${isLoaded && !problem && html`<span class="badge good">Live</span>`}
    ${problem && html`<span class="badge bad">Broken</span>`}
    ${!granted && html`<span class="badge warns">${asksForMore ? "asks for more" : "not granted"}</span>`}`;
}

/** @type {(props: { neuro: any }) => unknown} */
export const NeuroLink = ({ neuro }) =>
  html`<a class="card neuro" data-neuro=${neuro.name} href=${neuroAddress(neuro.name)}>
    <span class="row"><b>${neuro.name}</b><${Badges} neuro=${neuro} /></span><span class="quiet">${plain(neuro.description)}</span>
  </a>`;

/** @type {(props: { problem: any, children?: unknown }) => unknown} */
export const Problem = ({ problem: { path, message, last_good_runs }, children }) =>
  html`<div class="card problem stack">
    <div class="row"><b class="grows">${last_good_runs ? "Broken, so its last good version runs" : "Does not load"}</b>${children}</div>
    <small>${path}</small>
    <${Code} text=${plain(message)} />
  </div>`;

/** @type {(props: { close: () => void }) => unknown} */
function NewNeuro({ close }) {
  const [name, language] = [useSignal(""), useSignal("js")];
  const run = async () => {
    await post("/skills", { name: name.value, language: language.value });
    location.hash = neuroAddress(name.value);
  };
  return html`<${Dialog} title="A new neuro" onClose=${close}>
    <${Form} run=${run} submit="Make it" beside=${html`<button type="button" onClick=${close}>Cancel</button>`}>
      <${Field} label="Name" hint="such as greet" required value=${name.value} set=${(/** @type {string} */ text) => (name.value = text.trim())} />
      <label class="field">Language
        <select onChange=${(/** @type {any} */ event) => (language.value = event.target.value)}><option value="js">JavaScript</option><option value="python">Python</option></select>
      </label>
    <//>
  <//>`;
}

export function Neuros() {
  /** @type {(any[] | undefined)[]} */
  const [neuros, problems] = [useView("/skills"), useView("/problems")];
  const [filter, isMaking] = [kept("neuro filter", ""), useSignal(false)];
  const shown = neuros
    ?.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(filter.value.toLowerCase()))
    .sort((a, b) => Number(a.origin === "bundled") - Number(b.origin === "bundled"));
  const tools = html`<button type="button" onClick=${() => (isMaking.value = true)}>New</button><a class="button" href="#/install">Install</a>`;
  return html`<${Screen} title="Neuros" tools=${tools}>
    <input type="search" placeholder="Filter" aria-label="Filter neuros" value=${filter.value} onInput=${(/** @type {any} */ event) => (filter.value = event.target.value)} />
    ${problems?.map((problem) => html`<${Problem} problem=${problem}><a href=${neuroAddress(problem.name)}>Open ${problem.name}</a><//>`)}
    <div class="stack">
      ${shown?.map((neuro) => html`<${NeuroLink} key=${neuro.name} neuro=${neuro} />`)}
    </div>
    ${shown?.length === 0 && html`<p class="quiet">No neuro matches.</p>`}
    ${isMaking.value && html`<${NewNeuro} close=${() => (isMaking.value = false)} />`}
  <//>`;
}
