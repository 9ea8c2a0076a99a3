const PARTS = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  /** Ties params to their URL. @type {(params: URLSearchParams, query: string, onChange: () => void) => void} */
  let attach;

  class URLSearchParams {
    /** @type {string[][]} */
    #pairs;
    #onChange = () => {};

    static {
      attach = (params, query, onChange) => {
        params.#pairs = platform.parseQuery(query.slice(1));
        params.#onChange = onChange;
      };
    }

    /** @param {string | Iterable<unknown[]> | Record<string, unknown>} from */
    constructor(from = "") {
      this.#pairs =
        typeof from === "object"
          ? Array.from(Symbol.iterator in from ? from : Object.entries(from), (pair) => pair.map(String))
          : platform.parseQuery(String(from).replace(/^\?/, ""));
    }

    /** @param {string[][]} pairs */
    #become(pairs) {
      this.#pairs = pairs;
      this.#onChange();
    }

    get size() {
      return this.#pairs.length;
    }

    /** @param {string} name */
    getAll(name) {
      return this.#pairs.filter(([key]) => key === String(name)).map(([, value]) => value);
    }

    /** @param {string} name */
    get(name) {
      return this.getAll(name)[0] ?? null;
    }

    /** @param {string} name @param {unknown} [value] */
    has(name, value) {
      return this.getAll(name).some((found) => value === undefined || found === String(value));
    }

    /** @param {string} name @param {unknown} value */
    append(name, value) {
      this.#become([...this.#pairs, [String(name), String(value)]]);
    }

    /** @param {string} name @param {unknown} value */
    set(name, value) {
      const first = this.#pairs.findIndex(([key]) => key === String(name));
      const others = this.#pairs.filter(([key]) => key !== String(name));
      others.splice(first < 0 ? others.length : first, 0, [String(name), String(value)]);
      this.#become(others);
    }

    /** @param {string} name @param {unknown} [value] */
    delete(name, value) {
      /** @param {string[]} pair */
      const matches = ([key, found]) => key === String(name) && (value === undefined || found === String(value));
      this.#become(this.#pairs.filter((pair) => !matches(pair)));
    }

    sort() {
      this.#become(this.#pairs.toSorted(([a], [b]) => Number(a > b) - Number(a < b)));
    }

    /** @param {(value: string, name: string, params: this) => void} visit */
    forEach(visit) {
      for (const [name, value] of this.#pairs) visit(value, name, this);
    }

    entries() {
      return this.#pairs.map((pair) => [...pair]).values();
    }

    keys() {
      return this.#pairs.map(([name]) => name).values();
    }

    values() {
      return this.#pairs.map(([, value]) => value).values();
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    toString() {
      return platform.writeQuery(this.#pairs);
    }
  }

  /** @param {unknown} url @param {unknown} [base] */
  const parse = (url, base) => platform.parseUrl(String(url), base === undefined ? base : String(base));

  /** @param {unknown} url @param {unknown} [base] */
  function mustParse(url, base) {
    const parts = parse(url, base);
    if (!parts) throw new TypeError(`\`${url}\` is not a valid URL`);
    return parts;
  }

  class URL {
    /** @type {Record<string, string>} */
    #parts = {};
    #params = new URLSearchParams();

    static {
      for (const part of PARTS) {
        Object.defineProperty(this.prototype, part, {
          /** @this {URL} */
          get() {
            return this.#parts[part];
          },
          /** @this {URL} @param {unknown} value */
          set(value) {
            this.#become(platform.changeUrl(this.href, part, String(value)));
          },
        });
      }
    }

    /** @param {unknown} url @param {unknown} [base] */
    constructor(url, base) {
      this.#become(mustParse(url, base));
    }

    /** @param {unknown} url @param {unknown} [base] */
    static canParse(url, base) {
      return parse(url, base) !== undefined;
    }

    /** @param {Record<string, string>} parts */
    #become(parts) {
      this.#parts = parts;
      attach(this.#params, parts.search, () => {
        this.#parts = platform.changeUrl(this.href, "search", this.#params.toString());
      });
    }

    get href() {
      return this.#parts.href;
    }

    set href(url) {
      this.#become(mustParse(url));
    }

    get origin() {
      return this.#parts.origin;
    }

    get searchParams() {
      return this.#params;
    }

    toString() {
      return this.href;
    }

    toJSON() {
      return this.href;
    }
  }

  return { URL, URLSearchParams };
}
