// Reviewing a stranger's neuro, trying it, and installing it. An update and a rollback are reviewed the same way.

import { Action, Form } from "./actions.js";
import { path, post } from "./api.js";
import { Code, Json, plain } from "./code.js";
import { html, useEffect, useSignal } from "./libraries.js";
import { draft, kept, neuroAddress } from "./local.js";
import { Advice } from "./markdown.js";
import { Params, paramsOf } from "./params.js";
import { Facts, Field, Fold, Listed, Screen } from "./parts.js";
import { Rights } from "./rights.js";

/** `place` is where on the page the answer is shown. @type {(place: string, wanted: object) => Promise<void>} */
export async function review(place, wanted) {
  const found = kept(`reviews ${place}`);
  found.value = undefined;
  found.value = await post("/reviews", wanted);
}

/** @type {(attempt: { kind: string, target: string, carries: string[] }) => string} */
function inWords({ kind, target, carries }) {
  const what = kind === "command" ? `run ${target}` : kind === "model" ? `ask the model: ${target}` : `${kind} ${target}`;
  return carries.length ? `${what}, with ${carries.join(", ")} in it` : what;
}

/** @type {(props: { id: string, neuro: { name: string, inputs: any }, deny: string[] }) => unknown} */
function Trial({ id, neuro: { name, inputs }, deny }) {
  const [typed, trial] = [useSignal({}), useSignal(/** @type {any} */ (null))];
  const run = async () => {
    const body = `{"neuro":${JSON.stringify(name)},"deny":${JSON.stringify(deny)},"params":${paramsOf(inputs, typed.value)}}`;
    trial.value = await post(path`/reviews/${id}/trial`, body);
  };
  const { out, read, looked_for, written, stored, attempts = [], refused, incomplete, logs } = trial.value ?? {};
  const lists = { "It read": read, "It looked in vain for": looked_for, "It wrote": written, "It kept in its store": stored, "It tried to": attempts.map(inWords), "It was refused": refused };
  return html`<p class="quiet">It runs among decoy files. Nothing real is read, changed, sent or run.</p>
    <${Form} run=${run} submit="Run the trial"><${Params} inputs=${inputs} typed=${typed} /><//>
    ${trial.value &&
    html`<div class="stack trial" role="status">
      ${Object.entries(lists).map(([heading, items]) => html`<${Listed} heading="${heading}:" items=${items} />`)}
      ${Object.values(lists).every((items) => items.length === 0) && html`<p>It tried nothing outside its sandbox.</p>`}
      ${incomplete && html`<p>It did more than can be listed.</p>`}
      ${logs && html`<${Code} text=${plain(logs)} />`}
      <${Json} value=${out} />
    </div>`}`;
}

/** @type {(props: { review: any, done: () => void }) => unknown} */
function Review({ review: own, done }) {
  const { id, pin, earlier, instructions, same_publisher } = own;
  const deny = kept(`deny ${id}`, []);
  const title = [pin.name, pin.version].filter(Boolean).join(" ");
  if (own.is_installed) return html`<p class="notice"><a href=${neuroAddress(pin.name)}>${title}</a> is installed already, and up to date.</p>`;

  const known = earlier?.publisher ? "the key that it was first installed with" : same_publisher.length ? `which also signed ${same_publisher.join(", ")}` : "a key that is new here";
  const signed = pin.publisher ? `${pin.publisher}, ${known}` : html`<span class="flow">Nobody, so nothing shows who made it</span>`;
  const rows = [["Source", pin.resolved ?? pin.source], ["Signed by", signed], ["Digest", pin.digest], ["In place of", earlier && (earlier.version ?? earlier.digest)]];
  const install = async () => {
    await post(path`/reviews/${id}/install`, { deny: deny.value });
    done();
  };
  return html`<section class="card stack review">
    <h2>${plain(title)}</h2>
    <${Facts} rows=${rows} />
    ${own.notes.map((/** @type {string} */ note) => html`<p><${Advice} text=${note} /></p>`)}
    <p>The model will read this, as untrusted text:</p>
    <${Code} text=${plain(own.descriptions.join("\n"))} />
    ${own.reworded.length > 0 && html`<p class="flow">What the model will read has changed:</p><${Code} text=${plain(own.reworded.join("\n"))} language="diff" />`}
    ${instructions && html`<${Fold} summary="Its instructions"><${Code} text=${plain(instructions)} /><//>`}
    <${Listed} heading="Its scripts:" items=${own.scripts} />
    <${Listed} heading="Its Python packages:" items=${own.packages} />
    <${Listed} class="flow" heading="New in this version, it asks to:" items=${own.asks_more} />
    <${Listed} heading="It no longer asks to:" items=${own.asks_less} />
    <h3>${own.requests.length ? "It asks to" : "It asks for no rights"}</h3>
    <${Rights} requests=${own.requests} denied=${deny.value} fixed=${own.denied} set=${(/** @type {string[]} */ now) => (deny.value = now)} />
    ${own.neuros.map((/** @type {any} */ neuro) => html`<${Fold} summary="Try ${neuro.name} first"><${Trial} id=${id} neuro=${neuro} deny=${deny.value} /><//>`)}
    <div class="row"><${Action} class="primary" run=${install}>${earlier ? "Install this version" : "Install"}<//></div>
  </section>`;
}

/** @type {(props: { place: string }) => unknown} */
export function Reviews({ place }) {
  const found = kept(`reviews ${place}`);
  useEffect(() => document.querySelector(".review")?.scrollIntoView(), [found.value]);
  // That one is up to date holds only for now.
  useEffect(() => () => void (found.value?.reviews.some((/** @type {any} */ own) => own.is_installed) && (found.value = undefined)), [place]);
  if (!found.value) return null;
  /** @type {(installed: any) => void} */
  const done = (installed) => {
    const reviews = found.value.reviews.filter((/** @type {any} */ own) => own !== installed);
    found.value = reviews.length ? { ...found.value, reviews } : undefined;
    if (reviews.length === 0) location.hash = neuroAddress(installed.pin.name);
  };
  return html`<${Listed} class="quiet" heading="Left out:" items=${found.value.left_out} />
    ${found.value.reviews.map((/** @type {any} */ own) => html`<${Review} key=${own.id} review=${own} done=${() => done(own)} />`)}`;
}

export function Install() {
  const [source, skill] = [draft("install source", ""), useSignal("")];
  const run = () => review("", { source: source.value.trim(), skills: skill.value.split(/[\s,]+/).filter(Boolean) });
  return html`<${Screen} title="Install a neuro or a skill" needsTheToken tools=${html`<a href="#/neuros">All neuros</a>`}>
    <${Form} run=${run} submit="Review it">
      <${Field} label="Address" hint="a git repository such as anthropics/skills, oci://…, https://…, or a path" required value=${source.value} set=${(/** @type {string} */ text) => (source.value = text)} />
      <${Field} label="Skill" hint="optional, to choose among a repository's" value=${skill.value} set=${(/** @type {string} */ text) => (skill.value = text)} />
    <//>
    <${Reviews} place="" />
  <//>`;
}
