// What `fetch` takes and gives. Bodies are whole, never streams.

/** @typedef {Iterable<unknown[]> | Record<string, unknown>} HeaderList */
/**
 * @typedef {{method?: string, headers?: HeaderList, body?: unknown, redirect?: string, signal?: AbortSignal | null}}
 * Options
 */

/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  class Headers {
    /** @type {Map<string, string[]>} */
    #values = new Map();

    /** @param {HeaderList} from */
    constructor(from = []) {
      for (const [name, value] of Symbol.iterator in from ? from : Object.entries(from)) {
        this.append(String(name), value);
      }
    }

    /** @param {string} name @param {unknown} value */
    append(name, value) {
      const key = name.toLowerCase();
      this.#values.set(key, [...(this.#values.get(key) ?? []), String(value).trim()]);
    }

    /** @param {string} name @param {unknown} value */
    set(name, value) {
      this.delete(name);
      this.append(name, value);
    }

    /** @param {string} name */
    get(name) {
      return this.#values.get(name.toLowerCase())?.join(", ") ?? null;
    }

    getSetCookie() {
      return [...(this.#values.get("set-cookie") ?? [])];
    }

    /** @param {string} name */
    has(name) {
      return this.#values.has(name.toLowerCase());
    }

    /** @param {string} name */
    delete(name) {
      this.#values.delete(name.toLowerCase());
    }

    /** @param {(value: string, name: string, headers: this) => void} visit */
    forEach(visit) {
      for (const [name, value] of this) visit(value, name, this);
    }

    keys() {
      return [...this.#values.keys()].sort().values();
    }

    values() {
      return Array.from(this, ([, value]) => value).values();
    }

    entries() {
      return Array.from(this.keys(), (name) => [name, this.get(name) ?? ""]).values();
    }

    [Symbol.iterator]() {
      return this.entries();
    }
  }

  /** @type {(message: Body) => Uint8Array} */
  let bytesOf;

  class Body {
    /** @type {Uint8Array} */
    #bytes;

    static {
      bytesOf = (message) => message.#bytes;
    }

    /** @param {unknown} body @param {HeaderList} [headers] */
    constructor(body, headers) {
      this.headers = new Headers(headers);
      if (ArrayBuffer.isView(body)) {
        this.#bytes = new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
      } else if (body instanceof ArrayBuffer) {
        this.#bytes = new Uint8Array(body);
      } else if (body === undefined || body === null) {
        this.#bytes = new Uint8Array();
      } else {
        this.#bytes = platform.encode(String(body));
        const isForm = typeof body === "object" && body instanceof URLSearchParams;
        const type = isForm ? "application/x-www-form-urlencoded" : "text/plain";
        if (!this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
      }
    }

    async bytes() {
      return this.#bytes.slice();
    }

    async arrayBuffer() {
      return this.#bytes.slice().buffer;
    }

    async text() {
      const text = platform.decode(this.#bytes, "utf-8", false) ?? "";
      return text.startsWith("\ufeff") ? text.slice(1) : text;
    }

    async json() {
      return JSON.parse(await this.text());
    }
  }

  class Request extends Body {
    /** @param {unknown} input @param {Options} options */
    constructor(input, options = {}) {
      const from = input instanceof Request ? input : undefined;
      super(options.body ?? (from && bytesOf(from)), options.headers ?? from?.headers);
      const url = platform.parseUrl(String(from?.url ?? input), undefined);
      if (!url) throw new TypeError(`\`${input}\` is not a URL like https://example.com/page`);
      /** @type {string} */
      this.url = url.href;
      /** @type {string} */
      this.method = (options.method ?? from?.method ?? "GET").toUpperCase();
      /** @type {string} */
      this.redirect = options.redirect ?? from?.redirect ?? "follow";
      /** @type {AbortSignal | null | undefined} */
      this.signal = options.signal ?? from?.signal;
    }
  }

  class Response extends Body {
    url = "";
    redirected = false;

    /** @param {unknown} [body] @param {{status?: number, statusText?: string, headers?: HeaderList}} options */
    constructor(body, { status = 200, statusText = "", headers } = {}) {
      super(body, headers);
      this.status = status;
      this.statusText = statusText;
      this.ok = status >= 200 && status < 300;
    }

    clone() {
      return Object.assign(new Response(bytesOf(this), this), { url: this.url, redirected: this.redirected });
    }
  }

  return { Headers, Request, Response };
}
