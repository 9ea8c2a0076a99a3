// The screens, the conversations, and a search of their titles and messages.

import { wantsTheToken } from "./actions.js";
import { path } from "./api.js";
import { html, useEffect, useLayoutEffect, useRef, useSignal } from "./libraries.js";
import { chatAddress, route } from "./local.js";
import { showsSidebar } from "./parts.js";
import { isOwner, link, useAnswer, useView } from "./store.js";

const HITS_AT_ONCE = 50;
const SCREENS = { neuros: "Neuros", schedules: "Schedules", memories: "Memories", questions: "Questions" };
const narrow = matchMedia("(max-width: 760px)");
narrow.addEventListener("change", () => (showsSidebar.value = false));

/** @type {(props: { text: string, words: string[] }) => unknown} */
function Marked({ text, words }) {
  const any = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  return text.split(any).map((part, place) => (place % 2 ? html`<mark>${part}</mark>` : part));
}

/** @type {(props: { all: any[] }) => unknown} */
function Conversations({ all }) {
  const current = route.value[0] === "c" && route.value[1];
  const place = all.findIndex((own) => own.cid === current);
  useLayoutEffect(() => document.querySelector("nav .list [aria-current]")?.scrollIntoView({ block: "nearest" }), [current, place]);
  if (all.length === 0) return html`<p class="quiet">Your conversations will be here.</p>`;
  return all.map(({ cid, title }) => html`<a key=${cid} href=${chatAddress(cid)} title=${title} aria-current=${cid === current ? "page" : undefined} dir="auto">${title}</a>`);
}

/** @type {(props: { all: any[], query: string }) => unknown} */
function Found({ all, query }) {
  const limit = useSignal(HITS_AT_ONCE);
  const answer = useAnswer(path`/search?q=${query}&limit=${limit.value + 1}`);
  const last = useRef(answer);
  last.current = answer ?? last.current;
  if (last.current && last.current.status !== 200) return html`<p class="trouble">${last.current.body.message}</p>`;

  const [words, titles] = [query.toLowerCase().split(/\s+/), new Map(all.map((own) => [own.cid, own.title]))];
  const titled = all.filter((own) => words.every((word) => own.title.toLowerCase().includes(word)));
  /** @type {any[]} */
  const hits = last.current?.body ?? [];
  return html`${titled.map(({ cid, title }) => html`<a href=${chatAddress(cid)} dir="auto"><${Marked} text=${title} words=${words} /></a>`)}
    ${hits.slice(0, limit.value).map(
      ({ cid, turn, text }) => html`<a class="hit" href=${chatAddress(cid, turn)} dir="auto">${titles.get(cid)}<small><${Marked} text=${text} words=${words} /></small></a>`,
    )}
    ${hits.length > limit.value && html`<button type="button" onClick=${() => (limit.value *= 4)}>Show older messages</button>`}
    ${answer && titled.length + hits.length === 0 && html`<p class="quiet">No title or message holds those words.</p>`}`;
}

export function Sidebar() {
  const [all, questions] = [useView("/conversations"), useView("/approvals") ?? []];
  const [typed, search] = [useSignal(""), useRef(/** @type {HTMLInputElement | null} */ (null))];
  const query = typed.value.trim();
  const leave = () => {
    showsSidebar.value = false;
    setTimeout(() => document.querySelector("main")?.contains(document.activeElement) || document.querySelector("main")?.focus());
  };
  useEffect(() => {
    addEventListener("keydown", (event) => {
      if (event.key === "Escape" && showsSidebar.value) leave();
      if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      showsSidebar.value = narrow.matches;
      search.current?.focus();
      setTimeout(() => search.current?.focus());
    });
  }, []);
  useEffect(() => void (showsSidebar.value && document.querySelector("nav")?.querySelector("a")?.focus()), [showsSidebar.value]);

  const screens = Object.entries(SCREENS).map(
    ([screen, name]) =>
      html`<a href="#/${screen}" aria-current=${route.value[0] === screen ? "page" : undefined}>
        ${name}${screen === "questions" && questions.length > 0 && html` <span class="badge warns">${questions.length}</span>`}
      </a>`,
  );
  return html`<nav aria-label="Neo" class=${showsSidebar.value ? "shown" : undefined} onClick=${(/** @type {any} */ event) => event.target.closest("a") && leave()}>
      <button type="button" class="skip" onClick=${leave}>Skip to the content</button>
      <div class="row"><img src="/page/icon.svg" alt="" width="26" /><b class="grows">Neo</b><a href="#/" class="button">New chat</a></div>
      <div class="screens">${screens}</div>
      <input ref=${search} type="search" placeholder="Search" aria-label="Search conversations" onInput=${(/** @type {any} */ event) => (typed.value = event.target.value)} />
      <div class="list">${all && (query ? html`<${Found} all=${all} query=${query} />` : html`<${Conversations} all=${all} />`)}</div>
      ${link.value === "up" && !isOwner.value && html`<button type="button" onClick=${() => (wantsTheToken.value = true)}>Enter the token</button>`}
    </nav>
    ${showsSidebar.value && html`<div class="shade" onClick=${leave} />`}`;
}
