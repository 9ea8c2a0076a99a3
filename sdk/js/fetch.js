// `fetch` over Neo's HTTP, for scripts and compiled JavaScript alike.

const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [204, 205, 304];
const MOST_REDIRECTS = 20;
/** Neo sets these itself, and nothing here could unpack a compressed response. */
const TRANSPORT_HEADERS = "accept-encoding connection content-length host keep-alive transfer-encoding upgrade".split(" ");

/** @typedef {{method: string, url: string, headers: string[][], body: Uint8Array}} Sent */

/** @param {string[][]} headers @param {string[]} names */
const without = (headers, names) => headers.filter(([name]) => !names.includes(name));

/** @param {Sent} sent @param {number} status @param {string} location @returns {Sent} */
function redirected({ method, url, headers, body }, status, location) {
  const target = new URL(location, url);
  if (target.origin !== new URL(url).origin) headers = without(headers, ["authorization", "cookie"]);
  if (status >= 307 || (status !== 303 && method !== "POST") || method === "HEAD") {
    return { method, url: target.href, headers, body };
  }
  return { method: "GET", url: target.href, headers: without(headers, ["content-type"]), body: new Uint8Array() };
}

/** @param {import("neo:host").Transport} transport */
export default function (transport) {
  /** @param {Sent} sent @param {AbortSignal | null | undefined} signal @returns {Promise<Response>} */
  function exchange({ method, url, headers, body }, signal) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const id = transport.startRequest(method, url, headers, body, (error, head, content) => {
        if (error) return reject(error);
        resolve(new Response(WITHOUT_BODY.includes(head.status) ? null : content, head));
      });
      signal?.addEventListener("abort", () => {
        transport.cancel(id);
        reject(signal.reason);
      });
    });
  }

  /** @param {string | URL | Request} input @param {RequestInit} options */
  async function fetch(input, options = {}) {
    // Made before any wait, while the stack still shows the caller's line.
    const caller = new Error();
    const request = new Request(input, options);
    const { signal = /** @type {Request} */ (input).signal, redirect = request.redirect } = options;
    const body = new Uint8Array(await request.arrayBuffer());
    /** @type {Sent} */
    let sent = { method: request.method, url: request.url, headers: without([...request.headers], TRANSPORT_HEADERS), body };
    for (let hops = 0; hops <= MOST_REDIRECTS; hops++) {
      const response = await exchange(sent, signal).catch((error) => {
        throw error?.kind ? Object.assign(caller, { message: error.message, kind: error.kind }) : error;
      });
      const location = REDIRECTS.includes(response.status) ? response.headers.get("location") : null;
      if (location === null || redirect === "manual") {
        return Object.defineProperties(response, { url: { value: sent.url }, redirected: { value: hops > 0 } });
      }
      if (redirect === "error") throw new TypeError(`${sent.url} redirects to ${location}`);
      sent = redirected(sent, response.status, location);
    }
    throw new TypeError(`${request.url} redirects more than ${MOST_REDIRECTS} times`);
  }

  return { fetch };
}
