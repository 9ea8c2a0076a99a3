// Chooses the screen from the address, and draws what is on every screen.

import { asking, ignoreRepeats, toasts } from "./actions.js";
import { Chat } from "./chat.js";
import { Install } from "./install.js";
import { Jobs } from "./jobs.js";
import { html, render, useSignal } from "./libraries.js";
import { route } from "./local.js";
import { Advice } from "./markdown.js";
import { Memories } from "./memories.js";
import { Neuro } from "./neuro.js";
import { Neuros } from "./neuros.js";
import { Dialog, Field, Screen, showsSidebar } from "./parts.js";
import { Questions } from "./questions.js";
import { Sidebar } from "./sidebar.js";
import { link, reconnect, stayConnected, trouble } from "./store.js";
import { takeTokenFromTheAddress, TokenDialog, TokenForm } from "./token.js";

function CurrentScreen() {
  const [screen, name, turn] = route.value;
  if (link.value === "locked") return html`<${Screen} title="This Neo needs its token"><${TokenForm} /><//>`;
  switch (screen) {
    case "neuros":
      return name ? html`<${Neuro} key=${name} name=${name} />` : html`<${Neuros} />`;
    case "install":
      return html`<${Install} />`;
    case "schedules":
      return html`<${Jobs} />`;
    case "memories":
      return html`<${Memories} />`;
    case "questions":
      return html`<${Questions} />`;
    default:
      return html`<${Chat} named=${screen === "c" ? name : undefined} target=${/^[1-9]\d{0,14}$/.test(turn) ? Number(turn) : null} />`;
  }
}

function Banner() {
  const text = link.value === "down" ? "Neo cannot be reached, so this may be out of date." : trouble.value && `Part of this cannot be loaded: ${trouble.value}.`;
  return html`<div role="status">${text && html`<p class="banner">${text} Trying again…</p>`}</div>`;
}

/** @type {(props: { question: NonNullable<typeof asking.value> }) => unknown} */
function Asking({ question: { title, text, yes, value, answer } }) {
  const written = useSignal(value ?? "");
  /** @type {(given: string | null) => void} */
  const close = (given) => {
    asking.value = null;
    answer(given);
  };
  /** @type {(event: Event) => void} */
  const onSubmit = (event) => {
    event.preventDefault();
    close(written.value);
  };
  return html`<${Dialog} title=${title} onClose=${() => close(null)}>
    <form class="stack" onSubmit=${onSubmit}>
      ${value === undefined ? html`<p>${text}</p>` : html`<${Field} label=${text} required value=${written.value} set=${(/** @type {string} */ now) => (written.value = now)} />`}
      <div class="row"><button type="button" onClick=${() => close(null)}>Cancel</button><button class="primary">${yes}</button></div>
    </form>
  <//>`;
}

const Notices = () =>
  html`<div class="toasts" role="alert">${toasts.value.map(({ text }) => html`<p class="toast"><${Advice} text=${text} /></p>`)}</div>
    ${asking.value && html`<${Asking} question=${asking.value} />`}
    <${TokenDialog} />`;

const App = () =>
  html`<${Sidebar} />
    <main tabindex="-1" inert=${showsSidebar.value}><${Banner} /><${CurrentScreen} /></main>
    <${Notices} />`;

ignoreRepeats();
addEventListener("hashchange", takeTokenFromTheAddress);
// Another tab has been given the token.
addEventListener("storage", (event) => event.storageArea === localStorage && reconnect());
await takeTokenFromTheAddress();
render(html`<${App} />`, document.body.appendChild(Object.assign(document.createElement("div"), { className: "app" })));
stayConnected();
