// Small pieces that several screens use.

import { wantsTheToken } from "./actions.js";
import { html, signal, useEffect, useId, useLayoutEffect, useRef, useSignal } from "./libraries.js";
import { Inline } from "./markdown.js";
import { isOwner, link } from "./store.js";

export const showsSidebar = signal(false);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(time: string) => string} */
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @type {(props: { what: string, keep: () => unknown, take: () => unknown }) => unknown} */
export const Conflict = ({ what, keep, take }) =>
  html`<div class="row" role="alert">
    <span class="flow grows">${what} was changed elsewhere while you edited it.</span>
    <button type="button" onClick=${keep}>Keep mine</button>
    <button type="button" onClick=${take}>Take the other</button>
  </div>`;

/** @type {(props: { title: string, children?: unknown }) => unknown} */
export function Header({ title, children }) {
  useEffect(() => void (document.title = `${title} · Neo`), [title]);
  return html`<header>
    <button type="button" class="icon menu" aria-label="Menu" aria-expanded=${showsSidebar.value} onClick=${() => (showsSidebar.value = true)}>☰</button>
    <h1 class="grows" dir="auto">${title}</h1>
    ${children}
  </header>`;
}

/** @type {(props: { title: string, tools?: unknown, needsTheToken?: boolean, children?: unknown }) => unknown} */
export const Screen = ({ title, tools, needsTheToken, children }) =>
  html`<${Header} title=${title}>${tools}<//>
    <div class="scroller" tabindex="0"><div class="column">${needsTheToken && !isOwner.value ? html`<${TokenHint} />` : children}</div></div>`;

export const TokenHint = () =>
  link.value !== "starting" &&
  html`<p class="row"><span class="quiet">This needs Neo's token.</span><button type="button" onClick=${() => (wantsTheToken.value = true)}>Enter the token</button></p>`;

/** @type {(props: { title: string, onClose: () => void, children?: unknown }) => unknown} */
export function Dialog({ title, onClose, children }) {
  const [element, heading] = [useRef(/** @type {HTMLDialogElement | null} */ (null)), useId()];
  useLayoutEffect(() => {
    const [dialog, opener] = [element.current, document.activeElement];
    dialog?.showModal();
    return () => {
      dialog?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return html`<dialog ref=${element} aria-labelledby=${heading} onCancel=${onClose}><div class="stack"><h2 id=${heading}>${title}</h2>${children}</div></dialog>`;
}

/** @type {(props: { label: string, hint?: string, value: string, set: (value: string) => void, isLong?: boolean, [attribute: string]: any }) => unknown} */
export function Field({ label, hint, value, set, isLong, ...rest }) {
  const id = useId();
  /** @type {(event: any) => void} */
  const onInput = (event) => set(event.target.value);
  return html`<div class="field">
    <span><label for=${id}>${label}</label> ${hint && html`<small id="${id}-hint">${hint}</small>`}</span>
    <${isLong ? "textarea" : "input"} id=${id} aria-describedby=${hint && `${id}-hint`} dir="auto" value=${value} onInput=${onInput} ...${rest} />
  </div>`;
}

/** Its content is drawn only while it is open. @type {(props: { summary: unknown, isOpen?: boolean, children?: unknown }) => unknown} */
export function Fold({ summary, isOpen = false, children }) {
  const open = useSignal(isOpen);
  return html`<details open=${open.value} onToggle=${(/** @type {any} */ event) => (open.value = event.target.open)}>
    <summary>${summary}</summary>
    ${open.value && html`<div class="stack">${children}</div>`}
  </details>`;
}

/** Each term with its description, leaving out those that have none. @type {(props: { rows: [string, unknown][] }) => unknown} */
export const Facts = ({ rows }) => html`<dl>${rows.filter(([, value]) => value).map(([term, value]) => html`<dt>${term}</dt><dd>${value}</dd>`)}</dl>`;

/** Nothing, if there are no items. @type {(props: { heading: string, items?: string[], class?: string }) => unknown} */
export const Listed = ({ heading, items = [], class: kind }) =>
  items.length > 0 && html`<div class=${kind}>${heading}<ul>${items.map((item) => html`<li><${Inline} text=${item} /></li>`)}</ul></div>`;
