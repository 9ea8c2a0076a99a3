// Buttons and forms that change something. Each acts once, however it is clicked.

import { Refusal } from "./api.js";
import { html, signal, useSignal } from "./libraries.js";
import { Advice } from "./markdown.js";
import { refreshed } from "./store.js";

/** A second click sooner than this is taken as part of the first. */
const DOUBLE_CLICK_MS = 400;
const TOAST_MS = 10_000;

export const wantsTheToken = signal(false);
/** What is being asked in a dialog. */
export const asking = signal(/** @type {{ title: string, text?: string, yes: string, value?: string, answer: (given: string | null) => void } | null} */ (null));
export const toasts = signal(/** @type {{ text: string }[]} */ ([]));

/** Resolves with any `value` as it was edited, or with null after a no. @type {(question: { title: string, text?: string, yes: string, value?: string }) => Promise<string | null>} */
export const ask = (question) => new Promise((answer) => (asking.value = { ...question, answer }));

/** @type {(question: Parameters<typeof ask>[0]) => Promise<boolean>} */
export const confirmed = async (question) => (await ask(question)) !== null;

/** @type {(text: string) => void} */
export function toast(text) {
  const own = { text };
  toasts.value = [...toasts.value.filter((other) => other.text !== text), own];
  setTimeout(() => (toasts.value = toasts.value.filter((other) => other !== own)), TOAST_MS);
}

/** Resolves once the store shows what came of it. @type {(work: () => unknown, report?: (message: string) => void) => Promise<void>} */
export async function act(work, report = toast) {
  const around = [];
  for (let element = document.activeElement; element; element = element.parentElement) around.push(element);
  try {
    await work();
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) wantsTheToken.value = true;
    else report(error instanceof Error ? error.message : String(error));
  }
  await refreshed();
  await new Promise((resolve) => setTimeout(resolve));
  // Its button may be gone, and a keyboard would then start again from the top.
  const nearest = around.find((element) => element.isConnected && element.hasAttribute("tabindex"));
  if (document.activeElement === document.body && nearest instanceof HTMLElement) nearest.focus({ preventScroll: true });
}

/** @type {() => [boolean, (...given: Parameters<typeof act>) => Promise<void>]} */
function useOnce() {
  const isBusy = useSignal(false);
  /** @type {(...given: Parameters<typeof act>) => Promise<void>} */
  const once = async (...given) => {
    if (isBusy.value) return;
    isBusy.value = true;
    await Promise.all([act(...given), new Promise((resolve) => setTimeout(resolve, DOUBLE_CLICK_MS))]);
    isBusy.value = false;
  };
  return [isBusy.value, once];
}

/** It is never `disabled`, which would take the focus off it. @type {(props: { run: () => unknown, [attribute: string]: any }) => unknown} */
export function Action({ run, ...rest }) {
  const [isBusy, once] = useOnce();
  return html`<button type="button" aria-disabled=${isBusy} onClick=${() => once(run)} ...${rest} />`;
}

/** @type {(props: { run: () => unknown, submit: string, beside?: unknown, children?: unknown }) => unknown} */
export function Form({ run, submit, beside, children }) {
  const [isBusy, once] = useOnce();
  const failure = useSignal("");
  /** @type {(event: Event) => void} */
  const onSubmit = (event) => {
    event.preventDefault();
    const work = () => {
      failure.value = "";
      return run();
    };
    once(work, (message) => (failure.value = message));
  };
  return html`<form class="stack" onSubmit=${onSubmit}>
    ${children}
    <div class="row"><button class="primary" aria-disabled=${isBusy}>${submit}</button>${beside}${isBusy && html`<span class="working quiet late">Working</span>`}</div>
    ${failure.value && html`<p class="trouble" role="alert"><${Advice} text=${failure.value} /></p>`}
  </form>`;
}

/** The second click of two, or a key that is held, would press whichever button has taken the first one's place. */
export function ignoreRepeats() {
  /** @type {(selector: string, event: Event) => void} */
  const stopOn = (selector, event) => {
    if (!(event.target instanceof Element && event.target.closest(selector))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && stopOn("button", event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && stopOn("button, input", event), true);
}
