// Every open question, whichever process asks it, and the answers that stand.

import { Action } from "./actions.js";
import { call, path } from "./api.js";
import { html } from "./libraries.js";
import { chatAddress } from "./local.js";
import { Inline } from "./markdown.js";
import { Screen, TokenHint } from "./parts.js";
import { Question } from "./question.js";
import { isOwner, useView } from "./store.js";

/** @type {(props: { cid: string, turn?: number }) => unknown} */
function Place({ cid, turn }) {
  const title = useView("/conversations")?.find((/** @type {any} */ own) => own.cid === cid)?.title;
  return html`<a href=${chatAddress(cid, turn)}>${title ?? cid}</a>`;
}

/** Of one neuro, or of all. @type {(props: { neuro?: string }) => unknown} */
export function StandingAnswers({ neuro }) {
  /** @type {any[] | undefined} */
  const answers = useView(isOwner.value && "/answers")?.filter((/** @type {any} */ own) => !neuro || own.neuro === neuro);
  if (neuro && !answers?.length) return null;
  const lines = answers?.map(
    ({ id, cid, lets }) =>
      html`<li key=${id} class="row">
        <span class="grows">${cid ? html`In <${Place} cid=${cid} />, lets ` : "Always lets "}<${Inline} text=${lets} /></span>
        <${Action} run=${() => call("DELETE", path`/answers/${id}`)}>Take back<//>
      </li>`,
  );
  return html`<section class="card stack" tabindex="-1">
    <h2>Standing answers</h2>
    ${!isOwner.value && html`<${TokenHint} />`}
    ${lines && (lines.length ? html`<ul class="bare stack">${lines}</ul>` : html`<p class="quiet">No answer stands.</p>`)}
  </section>`;
}

export function Questions() {
  /** @type {any[] | undefined} */
  const open = useView("/approvals");
  return html`<${Screen} title="Questions">
    ${open?.length === 0 && html`<p class="quiet">No question is open.</p>`}
    ${open?.map(
      (question) =>
        html`<div key=${question.id} class="stack">
          <p>${question.cid ? html`In <${Place} cid=${question.cid} turn=${question.turn} />` : "Outside any conversation"}</p>
          <${Question} question=${question} />
        </div>`,
    )}
    <${StandingAnswers} />
  <//>`;
}
