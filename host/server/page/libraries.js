// All that the page takes from other people. A browser gets `bundled/libraries.js` in place of this file, and
// `npm run bundle` makes that one from this.

export { Fragment, h, render } from "preact";
export { useEffect, useId, useLayoutEffect, useMemo, useRef } from "preact/hooks";
export { batch, effect, signal, useSignal } from "@preact/signals";
export { html } from "htm/preact";
export { default as MarkdownIt } from "markdown-it";
export { common as grammars, createLowlight } from "lowlight";
export { parsePatch } from "diff";
export { graphlib, layout } from "@dagrejs/dagre";
