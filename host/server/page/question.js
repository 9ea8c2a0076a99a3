// A question. What is at stake comes first and scrolls by itself, so that it and the buttons are in view together.

import { Action } from "./actions.js";
import { path, post } from "./api.js";
import { Code, Json, languageOf, plain } from "./code.js";
import { html, useSignal } from "./libraries.js";
import { Inline } from "./markdown.js";
import { counted, Fold, Listed } from "./parts.js";

const SHORT_PARAMS = 200;
/** @type {Record<string, [string, string?]>} */
const ACTIONS = {
  write: ["changes"],
  get: ["fetches from"],
  post: ["sends to", "cannot be undone"],
  command: ["runs", "outside the jail, with all of your own rights, and cannot be undone"],
  mcp: ["calls", "outside the sandbox, and cannot be undone"],
};
/** @type {Record<string, string>} */
const OUTCOMES = { once: "Allowed once", conversation: "Allowed for this conversation", always: "Always allowed", no: "Refused", expired: "Not answered in time" };

/** @typedef {{ id: string, cid: string | null, nodes: any[], also_starts?: string[], standing_lets?: string[] }} Asked */

/** @type {(node: any) => boolean} */
const isAboutAHost = (node) => node.is_running && (node.flows ?? []).every((/** @type {any} */ flow) => flow.danger !== "steered-command");

/** What a yes does, if that lasts. @type {(nodes: any[]) => string | undefined} */
function lastingYes(nodes) {
  if (nodes.some((node) => node.saves)) return "Save and grant";
  if (nodes.some((node) => node.consent)) return "Grant and run";
  if (nodes.some((node) => node.proposes)) return "Agree";
}

/** @type {(props: { files: Record<string, string> }) => unknown} */
function Draft({ files }) {
  const names = Object.keys(files);
  const shown = useSignal(names.find((name) => name.startsWith("main.")) ?? names[0]);
  return html`<div class="row">${names.map((name) => html`<button type="button" aria-pressed=${name === shown.value} onClick=${() => (shown.value = name)}>${plain(name)}</button>`)}</div>
    <${Code} text=${plain(files[shown.value])} language=${languageOf(shown.value)} />`;
}

/** @type {(props: { node: any }) => unknown} */
function Stakes({ node: { neuro, asks, consent = [], proposes, saves, params } }) {
  const lines = asks.map((/** @type {any} */ { action, target, request, is_jailed }) => {
    const [verb, caveat] = is_jailed ? ["runs", "in the jail"] : ACTIONS[action];
    const what = html`<code class="lines">${plain(request ? `${target}: ${request}` : target)}</code>`;
    // A long command would push its warning out of view.
    return action === "command" ? html`<li>${verb}, ${caveat}: ${what}</li>` : html`<li>${verb} ${what} ${caveat && html`<span class="quiet">(${caveat})</span>`}</li>`;
  });
  const written = params !== null && !saves && JSON.stringify(params);
  return html`<div>
    <b>${plain(neuro)}</b>
    <ul>
      ${saves && html`<li>was written by a model, and ${saves.replaces ? "replaces what is in" : "goes into"} <code>${saves.folder}</code></li>`}
      ${saves && consent.length === 0 && html`<li>asks for no rights</li>`}
      ${consent.map((/** @type {string} */ wish) => html`<li>may from now on <${Inline} text=${wish} /></li>`)}
      ${lines}
      ${written && written.length <= SHORT_PARAMS && html`<li>is given <code>${plain(written)}</code></li>`}
    </ul>
    ${proposes && html`<p class="lines">${plain(proposes.join("\n"))}</p>`}
  </div>`;
}

/** @type {(props: { question: Asked, children?: unknown }) => unknown} */
function Body({ question: { cid, nodes, also_starts, standing_lets }, children }) {
  const warnings = nodes.flatMap(({ neuro, flows = [], interrupted }) => [
    ...flows.map((/** @type {any} */ flow) => flow.sentence),
    ...(interrupted ? [`${neuro} was cut off during ${interrupted.what}, which may have happened. A yes may do that twice.`] : []),
  ]);
  const long = nodes.map((node) => ({ node, size: JSON.stringify(node.params).length })).filter(({ node, size }) => !node.saves && size > SHORT_PARAMS);
  const standing = `${cid ? "For this conversation, or always," : "Always"} also lets:`;
  return html`<div class="stakes stack" tabindex="0">
      ${warnings.map((warning) => html`<p class="flow">⚠ ${plain(warning)}</p>`)}
      ${nodes.map((node) => html`<${Stakes} node=${node} />`)}
      <${Listed} class="also" heading="A yes also starts:" items=${also_starts} />
      ${nodes.some(isAboutAHost) && html`<p class="quiet">Once covers all such requests to this host, until this call ends.</p>`}
      <${Listed} class="quiet" heading=${standing} items=${standing_lets} />
      ${nodes.map((node) => node.saves && html`<${Draft} files=${node.params} />`)}
    </div>
    ${children}
    ${long.map(({ node, size }) => html`<${Fold} summary="What ${node.id} is given (${counted(size, "character")})"><${Json} value=${node.params} /><//>`)}`;
}

/** With no `outcome` it is open. @type {(props: { question: Asked, outcome?: string }) => unknown} */
export function Question({ question, outcome }) {
  const { id, cid, nodes } = question;
  const yes = lastingYes(nodes);
  if (outcome) {
    const summary = yes && outcome === "once" ? "Agreed" : (OUTCOMES[outcome] ?? "No longer asked");
    return html`<div class="card question settled"><${Fold} summary=${summary}><${Body} question=${question} /><//></div>`;
  }
  /** @type {(allow: boolean, scope?: string) => () => Promise<void>} */
  const answer = (allow, scope) => () => post(path`/approvals/${id}`, { allow, scope });
  const canStand = nodes.some((node) => node.asks.length || node.flows);
  return html`<div class="card question stack" role="group" aria-label="Question">
    <h2>Neo needs your yes</h2>
    <${Body} question=${question}>
      <div class="row">
        <${Action} class="primary" run=${answer(true)}>${yes ?? "Allow once"}<//>
        ${canStand && cid && html`<${Action} run=${answer(true, "conversation")}>For this conversation<//>`}
        ${canStand && html`<${Action} run=${answer(true, "always")}>Always<//>`}
        <${Action} run=${answer(false)}>Refuse<//>
      </div>
    <//>
  </div>`;
}
