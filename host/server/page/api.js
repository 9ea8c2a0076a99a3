// Requests to the server, and the token that goes with them.

const TOKEN = "neo-token";
const TOKEN_FORM = /^[\w.~+-]+$/;

export const token = () => localStorage.getItem(TOKEN)?.match(TOKEN_FORM)?.[0];

export class Refusal extends Error {
  /** @param {number} status 0 if no answer came. @param {{ message: string, error?: string, logs?: string }} failure */
  constructor(status, failure) {
    super(status === 401 ? "That needs Neo's token." : failure.message);
    this.status = status;
    this.failure = failure;
  }
}

/** A path, with each value encoded. @type {(parts: TemplateStringsArray, ...values: (string | number)[]) => string} */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** A whole number that a double would round is kept as it was written. @type {(text: string) => any} */
export function parseJson(text) {
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? /** @type {any} */ (JSON).rawJSON(context?.source)
      : value;
  return /\d{16}/.test(text) ? JSON.parse(text, exact) : JSON.parse(text);
}

/**
 * A body that is a text or a file goes as it is, and any other as JSON.
 * @type {(method: string, address: string, body?: unknown, options?: { signal?: AbortSignal, bearer?: string }) => Promise<Response>}
 */
export async function request(method, address, body, { signal, bearer = token() } = {}) {
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  const headers = { "content-type": type, ...(bearer && { authorization: `Bearer ${bearer}` }) };
  const sent = body instanceof Blob || typeof body === "string" ? body : JSON.stringify(body);
  const response = await fetch(address, { method, headers, body: sent, signal }).catch(() => {
    throw new Refusal(0, { message: signal?.aborted ? "Stopped." : "Neo cannot be reached." });
  });
  if (response.ok) return response;
  throw new Refusal(response.status, await response.json().catch(() => ({ message: response.statusText })));
}

/** @type {(...given: Parameters<typeof request>) => Promise<any>} */
export const call = async (...given) => parseJson(await (await request(...given)).text());

/** @type {(address: string, body?: unknown) => Promise<any>} */
export const post = (address, body = {}) => call("POST", address, body);

/** Keeps it only if the server takes it, so a wrong one replaces nothing. @type {(written: string) => Promise<void>} */
export async function offerToken(written) {
  const bearer = written.trim().replace(/^.*#token=/, "");
  const wrong = new Error("That is not this Neo's token.");
  if (!TOKEN_FORM.test(bearer)) throw wrong;
  await request("GET", "/token", undefined, { bearer }).catch((refusal) => Promise.reject(refusal.status === 401 ? wrong : refusal));
  localStorage.setItem(TOKEN, bearer);
}

/** @type {(address: string, name: string) => Promise<void>} */
export async function download(address, name) {
  const bytes = await (await request("GET", address)).blob();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Unlike a blob's address, such a one never has the page's origin. @type {(file: Blob) => Promise<string>} */
export const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
