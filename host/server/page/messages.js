// Sending a message with its attachments, and stopping a turn.

import { call, dataUrl, path, post } from "./api.js";
import { signal } from "./libraries.js";
import { chatAddress, draft, kept, route } from "./local.js";

const PICTURE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PICTURE_BYTES = 5 << 20;
/** A request is 16 MiB at most, and base64 adds a third. */
const ALL_PICTURES_BYTES = 10 << 20;
const OPEN = ["queued", "running", "waiting"];

const newCid = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** The id that the next new conversation gets. */
export const freshCid = signal(newCid());
/** Whether the transcript stays at its end. */
export const isPinned = signal(true);
/** The turns that this tab has started. */
export const ownTurns = signal(/** @type {number[]} */ ([]));
/** A file that is saved is not saved again when its message is sent again. @type {WeakMap<File, string>} */
const saved = new WeakMap();

/** What is in a conversation's box. A new one's has no id. @type {(cid: string) => Record<"text" | "files", ReturnType<typeof kept>>} */
export const unsent = (cid) => ({ text: draft(`message ${cid}`, ""), files: kept(`files ${cid}`, []) });

/** A picture goes to the model, and any other file into the workspace. @type {(cid: string, text: string, files?: File[]) => Promise<void>} */
export async function send(cid, text, files = []) {
  const [images, mentions] = [/** @type {string[]} */ ([]), /** @type {string[]} */ ([])];
  let room = ALL_PICTURES_BYTES;
  for (const file of files) {
    if (PICTURE_TYPES.includes(file.type) && file.size <= Math.min(PICTURE_BYTES, room)) {
      room -= file.size;
      images.push(await dataUrl(file));
    } else {
      saved.set(file, saved.get(file) ?? (await call("POST", path`/conversations/${cid}/attachments?name=${file.name}`, file)).path);
      mentions.push(`@"${saved.get(file)}"`);
    }
  }
  // Only a mention in the first paragraph is read.
  const whole = mentions.length ? text.trimStart().replace(/\n\n|$/, (end) => `\n${mentions.join(" ")}${end}`).trimStart() : text;
  isPinned.value = true;
  const { turn } = await post("/chat", { cid, text: whole, images, steer: true });
  ownTurns.value = [...ownTurns.value, turn];
  if (cid !== freshCid.value) return;
  if (!route.value[0]) {
    // What was typed meanwhile goes along.
    const [from, to] = [unsent(""), unsent(cid)];
    [to.text.value, to.files.value, from.text.value, from.files.value] = [from.text.value, from.files.value, "", []];
    location.hash = chatAddress(cid);
    route.value = ["c", cid];
  }
  freshCid.value = newCid();
}

/** @type {(cid: string) => Promise<void>} */
export async function stop(cid) {
  const { cancelled } = await post(path`/chat/${cid}/cancel`);
  const isOpen = async () => OPEN.includes((await call("GET", path`/tasks?limit=1&cid=${cid}`))[0]?.status);
  if (cancelled === 0 && (await isOpen())) throw new Error("This turn runs in another Neo process. Stop it there.");
}
