// A neuro's rights, each with a box that withholds it.

import { html } from "./libraries.js";
import { Inline } from "./markdown.js";

/** @typedef {{ words: string, deny: string | null, is_new: boolean }} Request */

/** What may not be read may not be changed either, and likewise for hosts. @type {Record<string, string>} */
const NEEDS = { write: "read", post: "hosts" };

/** @type {(deny: string) => string} */
const kindOf = (deny) => deny.split("=")[0];

/** A whole kind covers its entries, and a command the longer ones. @type {(wide: string, deny: string) => boolean} */
const covers = (wide, deny) => wide === deny || wide === kindOf(deny) || (kindOf(deny) === "commands" && deny.startsWith(`${wide} `));

/** `denied` is what `--deny` would be given. Those in `fixed` cannot be taken back here. @type {(props: { requests: Request[], denied: string[], fixed?: string[], set: (denied: string[]) => void }) => unknown} */
export function Rights({ requests, denied, fixed = [], set }) {
  /** @type {(deny: string, among: string[]) => boolean} */
  const isIn = (deny, among) => among.some((own) => covers(own, deny));
  const all = requests.flatMap(({ deny }) => deny ?? []);
  /** A wide denial gives way to the others that it covers. @type {(deny: string) => string[]} */
  const without = (deny) => denied.flatMap((own) => (own !== deny && covers(own, deny) ? all.filter((other) => covers(own, other)) : own)).filter((own) => own !== deny);

  const boxes = requests.map(({ words, deny, is_new }) => {
    const needed = deny && NEEDS[kindOf(deny)] && deny.replace(/^\w+/, NEEDS[kindOf(deny)]);
    const isForced = Boolean(deny && (isIn(deny, fixed) || (needed && isIn(needed, [...denied, ...fixed]))));
    const isGiven = !deny || !(isForced || isIn(deny, denied));
    return html`<label class="check">
      <input type="checkbox" checked=${isGiven} disabled=${!deny || isForced} onChange=${() => deny && set(isGiven ? [...denied, deny] : without(deny))} />
      <span class=${isGiven ? undefined : "withheld"}><${Inline} text=${words} /> ${is_new && html`<span class="badge warns">new</span>`}</span>
    </label>`;
  });
  const others = [...denied, ...fixed].filter((own) => !all.some((deny) => covers(own, deny)));
  return html`<div>
    ${boxes}
    ${others.map(
      (own) =>
        html`<label class="check"><input type="checkbox" checked=${false} disabled=${fixed.includes(own)} onChange=${() => set(without(own))} /><span class="withheld">have <code>${own}</code></span></label>`,
    )}
  </div>`;
}
