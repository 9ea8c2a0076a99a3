// Getting the token: from the address that `neo serve` printed, or from the person.

import { Form, toast, wantsTheToken } from "./actions.js";
import { offerToken, Refusal } from "./api.js";
import { html, useSignal } from "./libraries.js";
import { route } from "./local.js";
import { Dialog, Field } from "./parts.js";
import { reconnect } from "./store.js";

const RETRY_MS = 1000;

export async function takeTokenFromTheAddress() {
  const written = location.hash;
  if (!written.startsWith("#token=")) return;
  history.replaceState(null, "", "/");
  route.value = [];
  /** @type {() => Promise<unknown>} */
  const offer = () =>
    offerToken(written).then(reconnect, (error) =>
      error instanceof Refusal && error.status === 0 ? setTimeout(offer, RETRY_MS) : toast("The token in that link is not this Neo's, so it was not kept."),
    );
  await offer();
}

/** @type {(props: { beside?: unknown }) => unknown} */
export function TokenForm({ beside }) {
  const written = useSignal("");
  const run = async () => {
    await offerToken(written.value);
    wantsTheToken.value = false;
    reconnect();
  };
  return html`<${Form} run=${run} submit="Go on" beside=${beside}>
    <p>It is after <code>#token=</code> in the address that <code>neo serve</code> printed, and in the file <code>token</code> in Neo's home.</p>
    <${Field} label="Token" type="password" required autocomplete="off" value=${written.value} set=${(/** @type {string} */ text) => (written.value = text)} />
  <//>`;
}

export function TokenDialog() {
  const close = () => (wantsTheToken.value = false);
  return (
    wantsTheToken.value &&
    html`<${Dialog} title="That needs Neo's token" onClose=${close}><${TokenForm} beside=${html`<button type="button" onClick=${close}>Cancel</button>`} /><//>`
  );
}
