// Schedules and webhooks.

import { Action, confirmed, Form } from "./actions.js";
import { call, path, post } from "./api.js";
import { Code, plain } from "./code.js";
import { html, useSignal } from "./libraries.js";
import { chatAddress, draft, kept } from "./local.js";
import { Conflict, Facts, Field, Listed, moment, Screen } from "./parts.js";
import { isOwner, useView } from "./store.js";

/** @typedef {"schedule" | "webhook"} Kind */

/** @typedef {{ typed: Record<string, string>, was: Record<string, string> }} Edit */

/** @type {(kind: Kind, job?: any) => Edit} */
function startEditing(kind, job) {
  /** @type {object} */
  const own = kind === "schedule" ? { cron: job?.cron ?? "", time_zone: job?.time_zone ?? "" } : { name: job?.id ?? "" };
  const was = { ...own, text: job?.text ?? "", allow: job?.allow.join("\n") ?? "", notify: job?.notify ?? "" };
  return { typed: was, was };
}

/** It is saved only after its times and rights have been shown. @type {(props: { kind: Kind, job?: any, edit: { value: Edit | null } }) => unknown} */
function JobForm({ kind, job, edit }) {
  const now = startEditing(kind, job);
  const { typed, was } = edit.value ?? now;
  const isOutdated = JSON.stringify(was) !== JSON.stringify(now.was);
  const close = () => (edit.value = null);
  const preview = useSignal(/** @type {{ lines: string[], rights: string[] } | null} */ (null));
  /** @type {(key: string, label: string, more: object) => unknown} */
  const field = (key, label, more) => {
    /** @type {(text: string) => unknown} */
    const set = (text) => ([edit.value, preview.value] = [{ was, typed: { ...edit.value?.typed, [key]: text } }, null]);
    return key in typed && html`<${Field} label=${label} value=${typed[key]} set=${set} ...${more} />`;
  };
  const run = async () => {
    if (isOutdated) throw new Error("Choose first which version to keep.");
    const [sent, shown] = [edit.value?.typed ?? typed, preview.value?.rights];
    const given = Object.fromEntries(Object.entries(sent).filter(([, text]) => text.trim()));
    const body = { ...given, allow: sent.allow.split("\n").flatMap((line) => line.trim() || []), preview: !shown, shown };
    preview.value = null;
    const answer = await (job ? call("PUT", path`/${kind}s/${job.id}`, body) : post(`/${kind}s`, body));
    if (answer.secret) kept(`secret ${answer.cid}`).value = answer.secret;
    if (shown) close();
    else if (edit.value?.typed === sent) preview.value = answer;
  };
  return html`<${Form} run=${run} submit=${preview.value ? "Agree and save" : "Show its rights"} beside=${html`<button type="button" onClick=${close}>Cancel</button>`}>
    ${isOutdated && html`<${Conflict} what="It" keep=${() => (edit.value = { typed, was: now.was })} take=${close} />`}
    ${field("name", "Name", { required: true, readonly: Boolean(job), hint: "It is served at /hooks/NAME" })}
    ${field("cron", "Times", { required: true, hint: "the minute, hour, day, month and weekday, as in 0 8 * * 1-5" })}
    ${field("time_zone", "Time zone", { hint: "optional, such as Europe/Oslo" })}
    ${field("text", "What to do", { required: true, isLong: true, hint: "a message, or a call such as report city=Oslo" })}
    ${field("allow", "More rights", { isLong: true, hint: "optional, one to a line: write=GLOB, hosts=HOST, post=HOST, mcp=SERVER or commands" })}
    ${field("notify", "Send each result to", { hint: "optional, a neuro such as slack hook=T0123/B0456" })}
    ${preview.value && html`<div role="status"><${Code} text=${plain(preview.value.lines.join("\n"))} /></div>`}
  <//>`;
}

/** @type {(props: { kind: Kind, job: any }) => unknown} */
function Job({ kind, job }) {
  const { id, text, when, next, paused, rights, workspace, cid, last_run } = job;
  const [address, edit, secret] = [path`/${kind}s/${id}`, draft(`job ${cid}`, null), kept(`secret ${cid}`)];
  if (edit.value) return html`<div class="card" tabindex="-1"><${JobForm} kind=${kind} job=${job} edit=${edit} /></div>`;
  const remove = async () => (await confirmed({ title: `Remove this ${kind}?`, text: "The conversation with its runs stays.", yes: "Remove" })) && call("DELETE", address);
  const rows = [
    ["When", when],
    ["Next", !paused && next && moment(next)],
    ["In", workspace],
    ["Last run", last_run && html`<a href=${chatAddress(cid, last_run.turn)}>${last_run.status}, ${moment(last_run.started)}</a>`],
    ["Secret", secret.value && html`<code>${secret.value}</code> <small>It is shown only now.</small>`],
  ];
  return html`<div class="card stack job" tabindex="-1">
    <div class="row"><b class="grows lines" dir="auto">${plain(text)}</b>${paused && html`<span class="badge warns">paused</span>`}</div>
    <${Facts} rows=${rows} />
    <${Listed} heading="It may:" items=${rights} />
    <div class="row">
      ${kind === "schedule" && html`<${Action} run=${() => post(`${address}/run`)}>Run now<//>`}
      <${Action} run=${() => post(`${address}/${paused ? "resume" : "pause"}`)}>${paused ? "Resume" : "Pause"}<//>
      <${Action} run=${() => (edit.value = startEditing(kind, job))}>Edit<//>
      <${Action} run=${remove}>Remove<//>
    </div>
  </div>`;
}

/** @type {(props: { kind: Kind, heading: string }) => unknown} */
function Section({ kind, heading }) {
  /** @type {any[] | undefined} */
  const jobs = useView(isOwner.value && `/${kind}s`);
  const edit = draft(`new ${kind}`, null);
  const toggle = () => (edit.value = edit.value ? null : startEditing(kind));
  return html`<section class="stack" tabindex="-1">
    <div class="row"><h2 class="grows">${heading}</h2><button type="button" aria-expanded=${Boolean(edit.value)} onClick=${toggle}>Add a ${kind}</button></div>
    ${edit.value && html`<div class="card"><${JobForm} kind=${kind} edit=${edit} /></div>`}
    ${jobs?.length === 0 && html`<p class="quiet">There is none.</p>`}
    ${jobs?.map((job) => html`<${Job} key=${job.cid} kind=${kind} job=${job} />`)}
  </section>`;
}

export const Jobs = () =>
  html`<${Screen} title="Schedules" needsTheToken><${Section} kind="schedule" heading="At set times" /><${Section} kind="webhook" heading="On a request" /><//>`;
