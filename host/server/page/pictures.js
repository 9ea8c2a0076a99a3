// Pictures that were sent, that a node gave, or that a turn wrote.

import { call, dataUrl, path, request } from "./api.js";
import { html, useEffect, useSignal } from "./libraries.js";
import { isOwner, link } from "./store.js";

/** @type {Record<string, string>} */
const TYPES = { png: "image/png", jpg: "image/jpeg", jpeg: "image/jpeg", gif: "image/gif", webp: "image/webp", svg: "image/svg+xml" };

/** @type {(file: string) => string | undefined} */
export const pictureType = (file) => new Map(Object.entries(TYPES)).get(file.toLowerCase().split(".").at(-1) ?? "");

/** @type {(picture: any) => string | undefined} */
export const addressOf = (picture) =>
  Object.values(TYPES).includes(picture?.media_type) && typeof picture.data === "string" ? `data:${picture.media_type};base64,${picture.data}` : undefined;

/** An `img` cannot send the token, so the page fetches it. @type {(props: { alt: string, load: () => Promise<string | undefined> }) => unknown} */
function Fetched({ alt, load }) {
  const [src, failure] = [useSignal(/** @type {string | undefined} */ (undefined)), useSignal("")];
  useEffect(() => {
    if (src.value || link.value !== "up") return;
    load().then(
      (address) => (src.value = address),
      (error) => (failure.value = error.message),
    );
  }, [link.value, isOwner.value]);
  if (src.value) return html`<img class="picture" src=${src.value} alt=${alt} />`;
  return failure.value && html`<small class="lines">${alt}: ${failure.value}</small>`;
}

/** @type {(props: { cid: string, name: string }) => unknown} */
export const SentPicture = ({ cid, name }) =>
  html`<${Fetched} alt="A picture that you sent" load=${async () => addressOf(await call("GET", path`/conversations/${cid}/pictures/${name}`))} />`;

/** @type {(props: { file: string, address: string }) => unknown} */
export function WrittenPicture({ file, address }) {
  const load = async () => dataUrl(new Blob([await (await request("GET", address)).blob()], { type: pictureType(file) }));
  return html`<${Fetched} alt=${file} load=${load} />`;
}
