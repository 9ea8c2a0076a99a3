// Code, values and diffs, as text.

import { createLowlight, grammars, h, html, parsePatch, useMemo, useSignal } from "./libraries.js";

const HIGHLIGHTED_CHARS = 100_000;
const SHOWN_CHARS = 50_000;
const lowlight = createLowlight(grammars);

/** Shows what would otherwise hide or reorder text. @type {(text: string) => string} */
export const plain = (text) => text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);

/** @type {(path: string) => string | undefined} */
export const languageOf = (path) => path.split(".").at(-1);

/** @type {(node: any) => unknown} */
const toElement = (node) => (node.type === "text" ? node.value : h("span", { class: node.properties.className.join(" ") }, node.children.map(toElement)));

/** @type {(props: { text: string, language?: string }) => unknown} */
export function Highlighted({ text, language = "" }) {
  const canBe = text.length <= HIGHLIGHTED_CHARS && lowlight.registered(language);
  return useMemo(() => (canBe ? lowlight.highlight(language, text).children.map(toElement) : text), [text, language]);
}

/** @type {(props: { text: string, language?: string }) => unknown} */
export function Code({ text, language }) {
  const isWhole = useSignal(false);
  const isCut = text.length > SHOWN_CHARS && !isWhole.value;
  return html`<pre tabindex="0" dir="ltr"><code><${Highlighted} text=${isCut ? text.slice(0, SHOWN_CHARS) : text} language=${language} /></code></pre>
    ${isCut && html`<button type="button" class="link" onClick=${() => (isWhole.value = true)}>Show all ${text.length.toLocaleString()} characters</button>`}`;
}

/** @type {(props: { value: unknown }) => unknown} */
export const Json = ({ value }) => html`<${Code} text=${plain(JSON.stringify(value, null, 2) ?? "")} language="json" />`;

/** @type {Record<string, string>} */
const LINE_KINDS = { "+": "added", "-": "removed", "\\": "hunk" };

/** One file's diff, or the line that stands for it. @type {(props: { text: string }) => unknown} */
export function Diff({ text }) {
  const hunks = useMemo(() => {
    try {
      return parsePatch(text).flatMap((patch) => patch.hunks);
    } catch {
      return [];
    }
  }, [text]);
  if (hunks.length === 0) return html`<${Code} text=${plain(text)} />`;
  const lines = hunks.flatMap(({ newStart, lines }) => [
    html`<span class="hunk">Line ${newStart}</span>`,
    ...lines.map((line) => html`<span class=${LINE_KINDS[line[0]]}>${plain(line.replace(/\r$/, ""))}</span>`),
  ]);
  return html`<pre class="diff" tabindex="0" dir="ltr">${lines}</pre>`;
}
