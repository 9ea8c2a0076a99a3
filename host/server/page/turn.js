// One turn: the message, and all that came of it.

import { Action } from "./actions.js";
import { path, post } from "./api.js";
import { Changes } from "./changes.js";
import { Graph } from "./graph.js";
import { html, useEffect } from "./libraries.js";
import { chatAddress } from "./local.js";
import { Advice, Markdown } from "./markdown.js";
import { ownTurns } from "./messages.js";
import { counted, Fold } from "./parts.js";
import { SentPicture } from "./pictures.js";
import { Question } from "./question.js";

const MENTION = /\n?\[picture ([0-9a-f]{24})\]/g;
/** @type {Record<string, string>} */
const ENDINGS = { failed: "Failed", cancelled: "Cancelled", interrupted: "Interrupted" };

/** @type {(props: { cid: string, text: string }) => unknown} */
function Said({ cid, text }) {
  const [words, pictures] = [text.replace(MENTION, ""), [...text.matchAll(MENTION)]];
  return html`<div class="said" dir="auto" tabindex=${words.length > 400 || words.split("\n").length > 10 || pictures.length ? 0 : undefined}>
    ${words}${pictures.map(([, name]) => html`<${SentPicture} cid=${cid} name=${name} />`)}
  </div>`;
}

/** The tab that sent `/fork` goes there. @type {(props: { cid: string, turn: number }) => unknown} */
function Fork({ cid, turn }) {
  const isOwn = ownTurns.value.includes(turn);
  useEffect(() => {
    if (!isOwn) return;
    ownTurns.value = ownTurns.value.filter((own) => own !== turn);
    location.hash = chatAddress(cid);
  }, [isOwn]);
  return html`<p><a href=${chatAddress(cid)}>Open the branch</a></p>`;
}

/** @type {(props: { cid: string, turn: number, item: import("./turns.js").Item }) => unknown} */
function Part({ cid, turn, item }) {
  switch (item.kind) {
    case "plan":
      return html`<${Graph} plan=${item} />`;
    case "reply":
      return html`<div class="reply"><${Markdown} text=${item.text} /></div>`;
    case "thought":
      return html`<${Fold} summary="Reasoning"><p class="quiet lines">${item.text}</p><//>`;
    case "question":
      return html`<${Question} question=${item.question} outcome=${item.outcome} />`;
    case "steer":
      return html`<${Said} cid=${cid} text=${item.text} />`;
    case "fork":
      return html`<${Fork} cid=${item.cid} turn=${turn} />`;
    default:
      return html`<p class="quiet"><${Advice} text=${item.text} /></p>`;
  }
}

/** @type {(props: { cid: string, turn: import("./store.js").Conversation["turns"][0], changes?: any[], isTarget: boolean }) => unknown} */
export function Turn({ cid, turn, changes = [], isTarget }) {
  const { id, message, items, tokens, status, isRewound, isAbsorbed } = turn.value;
  if (isAbsorbed) return null;
  const branch = async () => (location.hash = chatAddress((await post(path`/conversations/${cid}/fork`, { turn: id })).cid));
  const isAsking = items.some((item) => item.kind === "question" && !item.outcome);
  /** @type {Record<string, number>} */
  const counts = {};
  /** Passing items go, and an open plan must not take another's place then. @type {(item: { kind: string }) => string} */
  const keyOf = ({ kind }) => `${kind} ${(counts[kind] = (counts[kind] ?? 0) + 1)}`;
  const kinds = ["turn", isRewound && "rewound", isTarget && "target"].filter(Boolean);
  return html`<article id="turn-${id}" class=${kinds.join(" ")} data-status=${status ?? "open"} tabindex="-1">
    <${Said} cid=${cid} text=${message} />
    ${items.map((item) => html`<${Part} key=${keyOf(item)} cid=${cid} turn=${id} item=${item} />`)}
    ${changes.map((entry) => html`<${Changes} key=${entry.id} entry=${entry} isFinal=${Boolean(status)} />`)}
    <footer>
      ${!status && html`<span class="working">${isAsking ? "Waiting for you" : "Working"}</span>`}
      ${status && ENDINGS[status] && html`<span class=${status === "cancelled" ? undefined : "trouble"}>${ENDINGS[status]}</span>`}
      ${isRewound && html`<span>Rewound</span>`}
      ${tokens > 0 && html`<span>${counted(tokens, "token")}</span>`}
      ${status && !isRewound && !message.startsWith("/") && html`<${Action} class="link" run=${branch}>Branch from here<//>`}
    </footer>
  </article>`;
}
