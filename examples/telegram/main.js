import { Failure, store } from "neo";

/** @typedef {{update_id: number, message?: {text?: string, from?: {id: number}, chat: {id: number, type: string}}}} Update */

const API = "https://api.telegram.org";
/** Telegram takes 4,096 UTF-16 units, and a character may be two. */
const PARTS = /[^]{1,2048}/gu;
const KEPT_LINES = 10;
const NOTHING = { has_a_message: false, chat: 0, text: "" };

/** @type {(method: string, params: object) => Promise<any>} */
async function call(method, params) {
  const response = await fetch(`${API}/bot${process.env.TELEGRAM_BOT_TOKEN}/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(params),
  });
  const answer = await response.json().catch(() => ({ description: response.status }));
  if (!answer.ok) throw new Failure(`Telegram refused: ${answer.description}`);
  return answer.result;
}

/**
 * Returns the chat's last lines.
 * @type {(chat: number, line: string) => string}
 */
function note(chat, line) {
  const lines = [...(store.get(`chat/${chat}`) ?? []), line.slice(0, 5000)].slice(-KEPT_LINES);
  store.set(`chat/${chat}`, lines);
  return lines.join("\n\n");
}

/** @type {(chat: number | undefined, text: string | undefined) => Promise<object>} */
async function send(chat, text) {
  if (chat === undefined || !text?.trim()) throw new Failure("give the `chat` and the `text`", "invalid-input");
  for (const part of text.match(PARTS)?.filter((part) => part.trim()) ?? []) {
    // A preview would have Telegram fetch an address that a model wrote.
    await call("sendMessage", { chat_id: chat, text: part, link_preview_options: { is_disabled: true } });
  }
  note(chat, `You: ${text}`);
  return { ...NOTHING, chat };
}

/** @type {(users: string | undefined, given: Update | undefined) => Promise<object>} */
async function receive(users = "", given) {
  // A user name can pass to a stranger, and an id cannot.
  const ids = users.split(",").map((id) => id.trim());
  if (!ids.every((id) => /^\d+$/.test(id))) throw new Failure("give the `users` as their numeric ids", "invalid-input");
  /** @type {Update[]} */
  const updates = given ? [given] : await call("getUpdates", { offset: store.get("offset") ?? 0, allowed_updates: ["message"] });
  for (const { update_id, message } of updates) {
    if (!given) store.set("offset", update_id + 1);
    // In a group, others would read the answer.
    if (message?.text && message.chat.type === "private" && ids.includes(String(message.from?.id))) {
      return { has_a_message: true, chat: message.chat.id, text: note(message.chat.id, `The user: ${message.text}`) };
    }
    if (message) console.log(`Ignored a message from the user ${message.from?.id}`);
  }
  return NOTHING;
}

/** @param {{action: "send" | "receive", chat?: number, text?: string, users?: string, update?: Update}} params */
export function run({ action, chat, text, users, update }) {
  return action === "send" ? send(chat, text) : receive(users, update);
}
