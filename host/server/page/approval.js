// A question, where it came up, with all that a yes would cover.

import { post } from "./api.js";
import { button, fill, h, json, plain } from "./dom.js";

const UNSANDBOXED = "outside the sandbox, and cannot be undone";
/** @type {Record<string, [string, string?]>} */
const ACTIONS = {
  write: ["changes"],
  get: ["fetches from"],
  post: ["sends to", "cannot be undone"],
  command: ["runs", "outside the jail, with all of your own rights, and cannot be undone"],
  mcp: ["calls", UNSANDBOXED],
};
/** @type {Record<string, string>} */
const OUTCOMES = {
  once: "Allowed once",
  conversation: "Allowed for this conversation",
  always: "Always allowed",
  no: "Refused",
  expired: "Not answered in time",
};

/** @type {(node: any) => HTMLElement} */
function describe(node) {
  const asks = node.asks.map((/** @type {{ action: string, target: string, request?: string, is_jailed?: boolean }} */ { action, target, request, is_jailed }) => {
    const [verb, caveat] = is_jailed ? ["runs", "in the jail"] : ACTIONS[action];
    return h("li", {}, `${verb} `, h("code", {}, plain(request ? `${target}: ${request}` : target)), caveat && h("span", { class: "quiet" }, ` (${caveat})`));
  });
  const flows = (node.flows ?? []).map((/** @type {any} */ flow) => h("li", { class: "flow" }, plain(flow.sentence)));
  const consent = (node.consent ?? []).map((/** @type {string} */ wish) => h("li", {}, `may from now on ${plain(wish)}`));
  const saves = node.saves && h("li", {}, `was written by a model, and ${node.saves.replaces ? "replaces what is in" : "goes into"} ${node.saves.folder}`);
  const cut = node.interrupted && h("li", { class: "flow" }, `was cut off during ${plain(node.interrupted.what)}, which may have happened. A yes may do that twice.`);
  const proposes = (node.proposes ?? []).map((/** @type {string} */ line) => h("li", {}, plain(line)));
  const params = node.params !== null && json(node.params);
  return h("div", {}, h("b", {}, node.neuro), h("ul", {}, saves, proposes, cut, consent, asks, flows), params);
}

/** @type {(heading: string, items: string[]) => HTMLElement | false} */
const listed = (heading, items) =>
  items.length > 0 && h("div", { class: "quiet" }, heading, h("ul", {}, items.map((item) => h("li", {}, plain(item)))));

/** @type {(node: any) => boolean} */
const isAboutAHost = (node) => node.is_running && (node.flows ?? []).every((/** @type {any} */ flow) => flow.danger !== "steered-command");

export class Approval {
  #heading = h("summary", {}, "Neo needs your yes");
  #choices = h("div", { class: "row" });

  /** @param {{ id: string, cid: string | null, nodes: any[], also_starts?: string[], standing_lets?: string[] }} question */
  constructor({ id, cid, nodes, also_starts = [], standing_lets = [] }) {
    /** @type {(allow: boolean, scope?: string) => () => Promise<void>} */
    const answer = (allow, scope) => async () => this.settle((await post(`/approvals/${id}`, { allow, scope })).answer);
    const canStand = nodes.some((node) => node.asks.length || node.flows);
    fill(
      this.#choices,
      button("Allow once", answer(true), "primary"),
      canStand && cid && button("For this conversation", answer(true, "conversation")),
      canStand && button("Always", answer(true, "always")),
      button("Refuse", answer(false)),
    );
    const once = nodes.some(isAboutAHost) ? "all such requests to this host, until this call ends" : "only what is shown";
    const covers = [
      listed("A yes also starts:", also_starts),
      canStand && h("div", { class: "quiet" }, `Once covers ${once}.`),
      listed(`${cid ? "For this conversation, or always," : "Always"} also lets:`, standing_lets),
    ];
    this.element = h("details", { class: "card approval", open: true }, this.#heading, nodes.map(describe), covers, this.#choices);
  }

  /** @param {string} outcome */
  settle(outcome) {
    if (this.element.classList.contains("settled")) return;
    this.#heading.textContent = OUTCOMES[outcome] ?? "No longer asked";
    this.#choices.remove();
    this.element.open = false;
    this.element.classList.add("settled");
  }
}
