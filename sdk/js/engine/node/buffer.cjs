const platform = require("neo:platform");

/** @typedef {{read: (bytes: any) => string, write: (text: string) => Uint8Array}} Encoding */

const Bytes = /** @type {any} */ (Uint8Array);
const units = (/** @type {string} */ text) => Array.from({ length: text.length }, (_, at) => text.charCodeAt(at));

/** Node takes either alphabet, and skips what is in neither. @param {string} text */
function fromBase64(text) {
  const digits = text.split("=")[0].replaceAll("-", "+").replaceAll("_", "/").replace(/[^A-Za-z0-9+/]/g, "");
  return Bytes.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
}

/** @type {Record<string, Encoding>} */
const ENCODINGS = {
  utf8: { read: (bytes) => platform.decode(bytes, "utf-8", false) ?? "", write: platform.encode },
  hex: { read: (bytes) => bytes.toHex(), write: (text) => Bytes.fromHex(text.slice(0, text.search(/[^0-9a-f]|$/i) & ~1)) },
  base64: { read: (bytes) => bytes.toBase64(), write: fromBase64 },
  base64url: { read: (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true }), write: fromBase64 },
  latin1: { read: platform.decodeLatin1, write: (text) => Uint8Array.from(units(text)) },
  ascii: { read: (bytes) => platform.decodeLatin1(bytes.map((/** @type {number} */ byte) => byte & 0x7f)), write: (text) => Uint8Array.from(units(text)) },
  utf16le: { read: (bytes) => platform.decode(bytes, "utf-16le", false) ?? "", write: (text) => new Uint8Array(Uint16Array.from(units(text)).buffer) },
};
Object.assign(ENCODINGS, { binary: ENCODINGS.latin1, ucs2: ENCODINGS.utf16le });

const findEncoding = (/** @type {unknown} */ name) => ENCODINGS[String(name).toLowerCase().replace("-", "")];

/** @param {unknown} name */
function encodingOf(name) {
  const found = findEncoding(name ?? "utf8");
  if (!found) throw Object.assign(new TypeError(`Unknown encoding: ${name}`), { code: "ERR_UNKNOWN_ENCODING" });
  return found;
}

/** @param {Uint8Array} a @param {Uint8Array} b */
function compare(a, b) {
  const at = a.findIndex((byte, index) => index < b.length && byte !== b[index]);
  return Math.sign(at < 0 ? a.length - b.length : a[at] - b[at]);
}

class Buffer extends Uint8Array {
  /** @param {any} value @param {any[]} rest */
  constructor(value, ...rest) {
    super(typeof value === "string" ? encodingOf(rest[0]).write(value) : value, ...rest);
  }

  /** @param {any} value @param {any} [encodingOrOffset] @param {number} [length] @returns {Buffer} */
  static from(value, encodingOrOffset, length) {
    if (typeof value === "string") return viewOf(encodingOf(encodingOrOffset).write(value));
    if (value instanceof ArrayBuffer) return new Buffer(value, encodingOrOffset, length);
    if (typeof value !== "object" || value === null) throw new TypeError("The first argument must be a string, a Buffer or an array");
    return new Buffer(value.type === "Buffer" ? value.data : value);
  }

  /** @param {number} size @param {any} [content] @param {string} [encoding] */
  static alloc(size, content, encoding) {
    const [buffer, pattern] = [new Buffer(size), Buffer.from(typeof content === "number" ? [content] : (content ?? ""), encoding)];
    if (pattern.length > 0) for (let at = 0; at < size; at++) buffer[at] = pattern[at % pattern.length];
    return buffer;
  }

  /** @param {Uint8Array[]} parts */
  static concat(parts, length = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    parts.reduce((at, part) => at + viewOf(part).copy(whole, at), 0);
    return whole;
  }

  static allocUnsafe = (/** @type {number} */ size) => new Buffer(size);
  static isBuffer = (/** @type {unknown} */ value) => value instanceof Buffer;
  static isEncoding = (/** @type {unknown} */ name) => findEncoding(name) !== undefined;
  static compare = compare;

  /** @param {any} value @param {string} [encoding] */
  static byteLength(value, encoding) {
    return (typeof value === "string" ? Buffer.from(value, encoding) : value).byteLength;
  }

  /** @param {string} [encoding] */
  toString(encoding, start = 0, end = this.length) {
    return encodingOf(encoding).read(this.subarray(start, end));
  }

  toJSON() {
    return { type: "Buffer", data: Array.from(this) };
  }

  [Symbol.for("nodejs.util.inspect.custom")]() {
    const more = this.length > 50 ? ` ... ${this.length - 50} more bytes` : "";
    return `<Buffer ${this.toString("hex", 0, 50).replace(/..(?!$)/g, "$& ")}${more}>`;
  }

  /** Unlike a typed array's, it shares the bytes. @param {number} [start] @param {number} [end] */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @param {Uint8Array} target */
  copy(target, at = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + target.length - at));
    target.set(part, at);
    return part.length;
  }

  /** @param {string} text @param {any[]} rest An offset, a length and an encoding, each optional. */
  write(text, ...rest) {
    const [at = 0, length = Infinity] = rest.filter((value) => typeof value === "number");
    return Buffer.from(text, rest.find((value) => typeof value === "string")).copy(this, at, 0, length);
  }

  /** @param {Uint8Array} other */
  compare(other) {
    return compare(this, other);
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return compare(this, other) === 0;
  }

  /** @param {any} content @param {any[]} rest A start, an end and an encoding, each optional. */
  fill(content, ...rest) {
    const [start = 0, end = this.length] = rest.filter((value) => typeof value === "number");
    if (typeof content === "number") return super.fill(content, start, end);
    this.set(Buffer.alloc(end - start, content, rest.find((value) => typeof value === "string")), start);
    return this;
  }

  /** @param {any} wanted @param {any[]} rest Where to start, and an encoding, each optional. */
  indexOf(wanted, ...rest) {
    return this.#search(wanted, rest, 1);
  }

  /** @param {any} wanted @param {any[]} rest */
  lastIndexOf(wanted, ...rest) {
    return this.#search(wanted, rest, -1);
  }

  /** @param {any} wanted @param {any[]} rest */
  includes(wanted, ...rest) {
    return this.indexOf(wanted, ...rest) >= 0;
  }

  /** @param {any} wanted @param {any[]} rest @param {1 | -1} step */
  #search(wanted, rest, step) {
    const bytes = Buffer.from(typeof wanted === "number" ? [wanted] : wanted, rest.find((value) => typeof value === "string"));
    const from = rest.find((value) => typeof value === "number") ?? (step > 0 ? 0 : this.length);
    const next = (/** @type {number} */ at) => (step > 0 ? super.indexOf(bytes[0], at) : super.lastIndexOf(bytes[0], at));
    let at = next(from);
    while (at >= 0 && !bytes.equals(this.subarray(at, at + bytes.length))) at = at + step < 0 ? -1 : next(at + step);
    return bytes.length === 0 ? from : at;
  }
}

/** @param {ArrayBufferView} bytes */
const viewOf = (bytes) => new Buffer(/** @type {ArrayBuffer} */ (bytes.buffer), bytes.byteOffset, bytes.byteLength);

// `readUInt32LE` and its like, each from a DataView's method.
const NUMBERS = { UInt8: "Uint8", Int8: "Int8", UInt16: "Uint16", Int16: "Int16", UInt32: "Uint32", Int32: "Int32", Float: "Float32", Double: "Float64", BigUInt64: "BigUint64", BigInt64: "BigInt64" };
for (const [name, type] of Object.entries(NUMBERS)) {
  const size = Number(type.replace(/\D+/, "")) / 8;
  /** @param {Buffer} buffer @returns {any} */
  const view = (buffer) => new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  for (const order of size === 1 ? [""] : ["LE", "BE"]) {
    Object.assign(Buffer.prototype, {
      /** @this {Buffer} */
      [`read${name}${order}`](at = 0) {
        return view(this)[`get${type}`](at, order === "LE");
      },
      /** @this {Buffer} @param {number | bigint} value */
      [`write${name}${order}`](value, at = 0) {
        view(this)[`set${type}`](at, value, order === "LE");
        return at + size;
      },
    });
  }
}

module.exports = { Buffer, ...{ atob, btoa }, viewOf };
