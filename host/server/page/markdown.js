// Markdown as elements. No text ever becomes HTML, and nothing is loaded from elsewhere.

import { forThePage, NOTICE } from "./advice.js";
import { Code, plain } from "./code.js";
import { Fragment, h, html, MarkdownIt, useMemo } from "./libraries.js";

const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
// Only these may be opened. Any other link stays the text that it was written as.
parser.validateLink = (/** @type {string} */ address) => /^(https?:\/\/|mailto:|#\/)/i.test(address);

/** Scripts that put no space after an address. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\u3000-\u303f\uff00-\uffef]/u;
const RUNS_EITHER_WAY = /^(p|h\d|ul|ol|blockquote|td|th)$/;

/** @typedef {{ token: any, children: Tree[] }} Tree */

/** markdown-it gives a flat list, with a token for each start and each end. @type {(tokens: any[]) => Tree[]} */
function nest(tokens) {
  /** @type {Tree[][]} */
  const open = [[]];
  for (const token of tokens) {
    const tree = { token, children: nest(token.children ?? []) };
    if (token.nesting < 0) open.pop();
    else open.at(-1)?.push(tree);
    if (token.nesting > 0) open.push(tree.children);
  }
  return open[0];
}

/** @type {(href: string, label: unknown, showsItself: boolean) => unknown} */
function link(href, label, showsItself) {
  if (href.startsWith("#/")) return html`<a href=${href}>${label}</a>`;
  const address = URL.parse(href);
  if (!address) return label;
  const where = !showsItself && html` <small>(${address.host || address.pathname})</small>`;
  return html`<a href=${address.href} target="_blank" rel="noreferrer noopener">${label}</a>${where}`;
}

/** @type {(tree: Tree, place: number, siblings: Tree[]) => unknown} */
function draw({ token, children }, place, siblings) {
  const inside = children.map(draw);
  switch (token.type) {
    case "text":
      return token.content;
    case "inline":
      return inside;
    case "softbreak":
    case "hardbreak":
      return h("br", null);
    case "code_inline":
      return html`<code>${token.content}</code>`;
    case "fence":
    case "code_block":
      return html`<${Code} text=${token.content.replace(/\n$/, "")} language=${token.info.trim().split(/\s/)[0]} />`;
    case "image":
      return link(token.attrGet("src"), token.content || "picture", false);
    case "link_open": {
      if (token.markup !== "linkify") return link(token.attrGet("href"), inside, token.markup === "autolink");
      const written = children.map((child) => child.token.content).join("");
      const end = written.search(UNSPACED);
      return end < 0 ? link(token.attrGet("href"), written, true) : [link(written.slice(0, end), written.slice(0, end), true), written.slice(end)];
    }
    case "em_open":
    case "strong_open": {
      // CommonMark would read the signs in 2*3*4 as emphasis.
      const before = siblings[place - 1]?.token.content ?? "";
      const isProduct = (token.markup === "*" ? /[A-Za-z\d)]$/ : /\d$/).test(before) && /^[A-Za-z\d(]/.test(children[0]?.token.content ?? "");
      return isProduct ? [token.markup, inside, token.markup] : h(token.tag, null, inside);
    }
    case "heading_open":
      // A reply's headings come under the page's own, whatever level they start at.
      return html`<h2 class=${token.tag} dir="auto">${inside}</h2>`;
    case "table_open":
      return html`<div class="scrolls" tabindex="0"><table>${inside}</table></div>`;
    default: {
      if (token.hidden) return inside;
      const align = token.attrGet("style")?.split(":")[1];
      const isInAQuote = token.tag === "p" && token.level > 0;
      const dir = RUNS_EITHER_WAY.test(token.tag) && !isInAQuote ? "auto" : undefined;
      return h(token.tag, { dir, start: token.attrGet("start"), class: align }, inside);
    }
  }
}

/** @type {(props: { text: string }) => unknown} */
export const Markdown = ({ text }) =>
  useMemo(() => h(Fragment, null, nest(parser.parse(NOTICE.test(text) ? forThePage(text) : text, {})).map(draw)), [text]);

/** A sentence that is shown whole, as a right must be. Only code counts as a mark. @type {(props: { text: string }) => unknown} */
export const Inline = ({ text }) => plain(text).split(/`([^`]+)`/).map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

/** An error or a note, with its advice put in the page's terms. @type {(props: { text: string }) => unknown} */
export const Advice = ({ text }) =>
  forThePage(text)
    .split(/(\[[\w ]+\]\(#\/[\w/-]*\))/)
    .map((part, place) => {
      const [, label, href] = part.match(/^\[(.+)\]\((.+)\)$/) ?? [];
      return place % 2 ? html`<a href=${href}>${label}</a>` : html`<${Inline} text=${part} />`;
    });
