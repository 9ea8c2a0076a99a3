// One conversation: its title, its turns, and the box to write in.

import { Action, ask, confirmed } from "./actions.js";
import { call, download, path } from "./api.js";
import { Composer } from "./composer.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef } from "./libraries.js";
import { chatAddress } from "./local.js";
import { freshCid, isPinned, send } from "./messages.js";
import { Header } from "./parts.js";
import { Setup } from "./setup.js";
import { conversation, follow, useAnswer, useView } from "./store.js";
import { Turn } from "./turn.js";

const TURNS_AT_ONCE = 40;
const WITH_A_MODEL = ["What is in this folder?", "Which of 91, 97 and 101 are prime?", "What can you do?"];

/** @type {(props: { cid: string, overview: any }) => unknown} */
const Welcome = ({ cid, overview: { model, workspace, examples } }) =>
  html`<div class="welcome stack">
    <h2>What shall Neo do?</h2>
    <p class="quiet">Neo works in <code>${workspace}</code>. Each step runs in a sandbox, and you can undo its changes.</p>
    <div class="row">${(model ? WITH_A_MODEL : [examples.call, examples.files, examples.neuros]).map((text) => html`<${Action} run=${() => send(cid, text)}>${text}<//>`)}</div>
    ${!model && html`<${Setup} />`}
  </div>`;

/** @type {(props: { cid: string, title: string }) => unknown} */
function Menu({ cid, title }) {
  const address = path`/conversations/${cid}`;
  const rename = async () => {
    const named = await ask({ title: "Rename this conversation", text: "Title", value: title, yes: "Rename" });
    if (named) await call("PATCH", address, { title: named });
  };
  const remove = async () => {
    if (!(await confirmed({ title: "Delete this conversation?", text: "That is for good. Its changes to files stay.", yes: "Delete" }))) return;
    await call("DELETE", address);
    location.hash = "#/";
  };
  return html`<button type="button" class="icon" popovertarget="actions" aria-label="Actions">⋯</button>
    <div id="actions" class="actions" popover="auto" onClick=${(/** @type {any} */ event) => event.currentTarget.hidePopover()}>
      <${Action} run=${() => send(cid, "/rewind")}>Rewind the last turn<//>
      <${Action} run=${rename}>Rename<//>
      <${Action} run=${() => download(`${address}/export?format=markdown`, `${title}.md`)}>Export<//>
      <${Action} run=${remove}>Delete<//>
    </div>`;
}

/** Stays at the end as that grows, until the person scrolls up. @type {(props: { children?: unknown }) => unknown} */
function Transcript({ children }) {
  const [scroller, top] = [useRef(/** @type {HTMLElement | null} */ (null)), useRef(0)];
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    const observer = new ResizeObserver(() => isPinned.peek() && (element.scrollTop = element.scrollHeight));
    observer.observe(element);
    observer.observe(element.firstElementChild);
    return () => observer.disconnect();
  }, []);
  /** @type {(event: { currentTarget: HTMLElement }) => void} */
  const onScroll = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
    if (scrollHeight - scrollTop - clientHeight < 20) isPinned.value = true;
    else if (scrollTop < top.current) isPinned.value = false;
    top.current = scrollTop;
  };
  /** What a click opens should stay where it is. @type {(event: any) => void} */
  const onClick = (event) => event.target.closest("summary, [aria-expanded]") && (isPinned.value = false);
  return html`<div ref=${scroller} class="scroller" role="log" aria-label="Conversation" tabindex="0" onScroll=${onScroll} onClick=${onClick}>
    <div class="column">${children}</div>
  </div>`;
}

/** @type {(props: { shown: import("./store.js").Conversation, target: number | null }) => unknown} */
function Turns({ shown: { cid, earlier, turns }, target }) {
  const first = turns[0].peek().id;
  /** @type {any[] | undefined} */
  const log = useView(path`/log?cid=${cid}&from=${first}&limit=100000`);
  const changes = useMemo(() => Map.groupBy(log?.toReversed() ?? [], (entry) => entry.turn), [log]);
  const anchor = useRef(target);
  useLayoutEffect(() => void (anchor.current = target), [target]);
  useLayoutEffect(() => {
    const element = anchor.current && document.getElementById(`turn-${anchor.current}`);
    if (element) element.scrollIntoView();
  }, [target, first, log === undefined]);
  const showEarlier = () => {
    [anchor.current, isPinned.value] = [first, false];
    follow({ cid, from: first, turns: TURNS_AT_ONCE });
  };
  return html`${earlier > 0 && html`<button type="button" onClick=${showEarlier}>Show earlier turns (${earlier})</button>`}
    ${turns.map((turn) => {
      const { id } = turn.peek();
      return html`<${Turn} key=${id} cid=${cid} turn=${turn} changes=${changes.get(id)} isTarget=${id === target} />`;
    })}`;
}

/** With no name it is a new one. `target` is a turn to go to. @type {(props: { named?: string, target: number | null }) => unknown} */
export function Chat({ named, target }) {
  const cid = named || freshCid.value;
  const answer = useAnswer(path`/conversations/${cid}`);
  const isAnId = answer && answer.status !== 400 && answer.status !== 404;
  useLayoutEffect(() => {
    isPinned.value = target === null;
    follow(named && isAnId ? { cid, from: target, turns: target ? 2 : TURNS_AT_ONCE } : null);
  }, [named, target, isAnId]);
  useEffect(() => () => follow(null), []);

  /** @type {[any, any[] | undefined]} */
  const [overview, all] = [useView(path`/conversations/${cid}`), useView("/conversations")];
  const entry = all?.find((own) => own.cid === cid);
  const parent = entry?.forked_from && all?.find((own) => own.cid === entry.forked_from);
  const shown = conversation.value?.cid === cid ? conversation.value : null;
  const isElsewhere = entry?.workspace && overview && entry.workspace !== overview.workspace;
  return html`<${Header} title=${entry?.title ?? (named ? "Conversation" : "New conversation")}>${entry && html`<${Menu} cid=${cid} title=${entry.title} />`}<//>
    ${isElsewhere && html`<p class="banner">This conversation worked in <code>${entry.workspace}</code>. A message here works in <code>${overview.workspace}</code>.</p>`}
    <${Transcript}>
      ${!named && overview && html`<${Welcome} cid=${cid} overview=${overview} />`}
      ${answer && !isAnId && html`<p class="notice">No conversation can have this address.</p>`}
      ${parent && html`<p class="quiet">This is a branch of <a href=${chatAddress(parent.cid)}>${parent.title}</a>.</p>`}
      ${shown?.turns.length === 0 && html`<p class="notice">This conversation has been deleted, or never existed. A message here starts it anew.</p>`}
      ${shown && shown.turns.length > 0 && html`<${Turns} key=${cid} shown=${shown} target=${target} />`}
    <//>
    <${Composer} cid=${cid} isNew=${!named} overview=${overview} turns=${shown?.turns} />`;
}
