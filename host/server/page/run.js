// A form that runs a neuro. The run goes on while another screen is shown.

import { Form } from "./actions.js";
import { call, path } from "./api.js";
import { Code, Json } from "./code.js";
import { html } from "./libraries.js";
import { draft, kept } from "./local.js";
import { Advice } from "./markdown.js";
import { Params, paramsOf } from "./params.js";
import { addressOf } from "./pictures.js";
import { Question } from "./question.js";
import { isOwner, useView } from "./store.js";

/** @type {(props: { neuro: any }) => unknown} */
export function RunForm({ neuro: { name, inputs } }) {
  const [typed, running, result] = [draft(`params ${name}`, {}), kept(`running ${name}`), kept(`result ${name}`)];
  const questions = useView("/approvals")?.filter((/** @type {any} */ question) => question.run === `run ${name}`) ?? [];
  const run = async () => {
    if (running.value) return;
    [running.value, result.value] = [new AbortController(), undefined];
    // Without the token nobody can be asked, and it runs on what the mode allows.
    const address = path`/skills/${name}/run?logs=true&ask=${String(isOwner.value)}`;
    result.value = await call("POST", address, paramsOf(inputs, typed.value), { signal: running.value.signal }).catch((refusal) => refusal.failure);
    running.value = undefined;
  };
  const stop = running.value && html`<button type="button" onClick=${() => running.value?.abort()}>Stop</button>`;
  const { out, fuel, message, logs } = result.value ?? {};
  const pictures = Array.isArray(out?.images) ? out.images.flatMap((/** @type {any} */ own) => addressOf(own) ?? []) : [];
  return html`<section class="card stack" tabindex="-1">
    <h2>Try it</h2>
    <${Form} run=${run} submit="Run" beside=${stop}><${Params} inputs=${inputs} typed=${typed} /><//>
    ${questions.map((/** @type {any} */ question) => html`<${Question} key=${question.id} question=${question} />`)}
    <div class="result stack" role="status">
      ${out && html`<${Json} value=${out} /><small>${fuel.toLocaleString()} fuel</small>`}
      ${pictures.map((/** @type {string} */ src) => html`<img class="picture" src=${src} alt="A picture from ${name}" />`)}
      ${message && html`<p class="trouble"><${Advice} text=${message} /></p>`}
      ${logs && html`<small>It logged:</small><${Code} text=${logs} />`}
    </div>
  </section>`;
}
