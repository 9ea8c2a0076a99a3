// One neuro: its rights, a form to run it, and its code or its source.

import { Action, confirmed } from "./actions.js";
import { call, path, post } from "./api.js";
import { plain } from "./code.js";
import { Editor } from "./editor.js";
import { review, Reviews } from "./install.js";
import { html, useEffect, useSignal } from "./libraries.js";
import { Badges, NeuroLink, Problem } from "./neuros.js";
import { Facts, Field, Fold, Screen } from "./parts.js";
import { StandingAnswers } from "./questions.js";
import { Rights } from "./rights.js";
import { RunForm } from "./run.js";
import { isOwner, useView } from "./store.js";

/** @type {(props: { neuro: any }) => unknown} */
function Consent({ neuro: { name, origin, granted, requests, capabilities, limits, installed, denied = [], allowed = {} } }) {
  const [chosen, allow, deny] = [useSignal(/** @type {string[] | null} */ (null)), useSignal(""), useSignal("")];
  // A choice was about what it had and asked for then.
  useEffect(() => void (chosen.value = null), [JSON.stringify([denied, capabilities, granted])]);
  const wanted = chosen.value ?? denied;
  const withheld = [...wanted.filter((/** @type {string} */ own) => !denied.includes(own)), ...(deny.value.trim() ? [deny.value.trim()] : [])];
  const restore = denied.filter((/** @type {string} */ own) => !wanted.includes(own));
  const isChanged = withheld.length + restore.length > 0 || allow.value.trim() !== "";
  const revokes = granted && !isChanged;
  if (granted && requests.length === 0 && !installed) return html`<section class="card"><h2>It asks for no rights</h2></section>`;

  const grant = async () => {
    await post(path`/skills/${name}/grant`, { shown: capabilities, shown_limits: limits, deny: withheld, restore, allow: allow.value.trim() ? [allow.value.trim()] : [] });
    [allow.value, deny.value] = ["", ""];
  };
  const revoke = async () => {
    const text = "It is part of Neo. Every conversation and profile that relies on it stops working, until you grant it again.";
    if (origin !== "bundled" || (await confirmed({ title: `Revoke ${name}?`, text, yes: "Revoke" }))) await post(path`/skills/${name}/revoke`);
  };
  const added = Object.entries(allowed).flatMap(([kind, values]) => (Array.isArray(values) ? values.map((value) => `${kind}=${value}`) : []));
  return html`<section class="card stack rights">
    <h2>${requests.length === 0 ? "It asks for no rights" : granted ? (isChanged ? "Once saved, it may" : "It may") : "It asks to"}</h2>
    <${Rights} requests=${requests} denied=${wanted} set=${(/** @type {string[]} */ now) => (chosen.value = now)} />
    ${added.length > 0 && html`<p>You added <code>${added.join(", ")}</code>.</p>`}
    ${requests.length > 0 &&
    html`<${Fold} summary="Name a file or a host">
      <${Field} label="Also allow" hint="such as read=.env or hosts=localhost:3000" value=${allow.value} set=${(/** @type {string} */ text) => (allow.value = text)} />
      <${Field} label="Also withhold" hint="such as read=private" value=${deny.value} set=${(/** @type {string} */ text) => (deny.value = text)} />
    <//>`}
    <div class="row"><${Action} class=${revokes ? undefined : "primary"} run=${revokes ? revoke : grant}>${revokes ? "Revoke" : granted ? "Save rights" : "Grant"}<//></div>
  </section>`;
}

/** @type {(props: { installed: any }) => unknown} */
function Source({ installed: { name, version, source, publisher, digest } }) {
  const remove = async () => {
    if (!(await confirmed({ title: `Remove ${name}?`, text: "Its consent and its stored data go with it.", yes: "Remove" }))) return;
    await call("DELETE", path`/skills/${name}`);
    location.hash = "#/neuros";
  };
  return html`<section class="card stack" tabindex="-1">
      <h2>Where it is from</h2>
      <${Facts} rows=${[["Source", source], ["Version", version], ["Signed by", publisher ?? "Nobody"], ["Digest", digest]]} />
      <div class="row">
        <${Action} run=${() => review(name, { update: name })}>Look for an update<//>
        <${Action} run=${() => review(name, { rollback: name })}>Roll back<//>
        <${Action} run=${remove}>Remove<//>
      </div>
    </section>
    <${Reviews} place=${name} />`;
}

/** @type {(props: { name: string }) => unknown} */
export function Neuro({ name }) {
  /** @type {(any[] | undefined)[]} */
  const [neuros, problems] = [useView("/skills"), useView("/problems")];
  const neuro = neuros?.find((own) => own.name === name);
  // A component's functions are neuros of their own, each with its own consent.
  const members = neuros?.filter((own) => own !== neuro && own.installed?.name === name) ?? [];
  const installed = (neuro ?? members[0])?.installed;
  const own = problems?.filter((problem) => problem.name === name || problem.path === neuro?.origin) ?? [];
  const source = useView(isOwner.value && neuro?.origin !== "bundled" && path`/skills/${name}/source`);
  return html`<${Screen} title=${name} tools=${html`<a href="#/neuros">All neuros</a>`}>
    ${neuros && problems && !neuro && own.length + members.length === 0 && html`<p class="notice">There is no neuro of this name.</p>`}
    ${neuro && html`<div class="stack"><div class="row standing" role="status"><${Badges} neuro=${neuro} isLoaded=${Boolean(source)} /></div><p>${plain(neuro.description)}</p></div>`}
    ${source && html`<${Editor} name=${name} saved=${source} />`}
    ${own.map((problem) => html`<${Problem} problem=${problem} />`)}
    ${neuro && html`<${Consent} neuro=${neuro} /><${StandingAnswers} neuro=${neuro.name} /><${RunForm} neuro=${neuro} />`}
    ${members.map((member) => html`<${NeuroLink} key=${member.name} neuro=${member} />`)}
    ${installed && html`<${Source} installed=${installed} />`}
  <//>`;
}
