// Fields that are made from a neuro's inputs.

import { html } from "./libraries.js";
import { Field } from "./parts.js";

/** @typedef {Record<string, string | null>} Typed `null` is an empty text that is to be sent. */

/** @type {(schema: any) => boolean} */
const isRequired = (schema) => schema.default === undefined && !schema.optional;

/** @type {(schema: any) => unknown[] | undefined} */
const choicesOf = (schema) => schema.enum ?? (schema.type === "boolean" ? [true, false] : undefined);

/** @type {(text: string) => boolean} */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The params as JSON. A number stays the digits that were typed, which a double might round. @type {(inputs: Record<string, any>, typed: Typed) => string} */
export function paramsOf(inputs, typed) {
  const entries = Object.entries(inputs).flatMap(([name, schema]) => {
    const [text, isText] = [Object.hasOwn(typed, name) ? typed[name] : "", schema.type === "string" && !choicesOf(schema)];
    if (text === "" && !(isText && isRequired(schema))) return [];
    if (isText || text === null) return `${JSON.stringify(name)}:${JSON.stringify(text ?? "")}`;
    const isNumber = ["integer", "number"].includes(schema.type);
    const written = isNumber ? text.trim().replace(/^\+/, "").replace(/^(-?)\./, "$10.").replace(/\.$/, "") : text;
    // Neo says what is wrong with one that is not JSON, if anything is.
    return `${JSON.stringify(name)}:${isJson(written) ? written : JSON.stringify(text)}`;
  });
  return `{${entries.join(",")}}`;
}

/** @type {(props: { inputs: Record<string, any>, typed: import("@preact/signals").Signal<Typed> }) => unknown} */
export const Params = ({ inputs, typed }) =>
  Object.entries(inputs).map(([name, schema]) => {
    const [value, choices] = [Object.hasOwn(typed.value, name) ? typed.value[name] : "", choicesOf(schema)];
    /** @type {(text: string | null) => unknown} */
    const set = (text) => (typed.value = { ...typed.value, [name]: text });
    const usual = schema.default === undefined ? undefined : JSON.stringify(schema.default);
    const kind = ["array", "object"].includes(schema.type) ? `${schema.type}, as JSON` : schema.type;
    const hint = [kind, !isRequired(schema) && "optional", schema.description].filter(Boolean).join(" · ");
    if (choices) {
      const options = choices.map((choice) => html`<option value=${JSON.stringify(choice)}>${String(choice)}</option>`);
      return html`<label key=${name} class="field"><span><b>${name}</b> <small>${hint}</small></span>
        <select value=${value} required=${isRequired(schema)} onChange=${(/** @type {any} */ event) => set(event.target.value)}><option value="">${usual}</option>${options}</select>
      </label>`;
    }
    const mayBeEmpty = schema.type === "string" && !isRequired(schema) && schema.default !== "" && !value;
    return html`<div key=${name}>
      <${Field} label=${name} hint=${hint} value=${value ?? ""} set=${set} placeholder=${value === null ? undefined : usual} isLong=${!["integer", "number"].includes(schema.type)} rows="1" />
      ${mayBeEmpty && html`<label class="check quiet"><input type="checkbox" checked=${value === null} onChange=${() => set(value === null ? "" : null)} />Send ${name} as an empty text</label>`}
    </div>`;
  });
