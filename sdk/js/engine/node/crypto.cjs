const platform = require("neo:platform");
const { viewOf } = require("./buffer.cjs");

/** Each one's block, in bytes. @type {Record<string, number>} */
const HASHES = { md5: 64, sha1: 64, sha224: 64, sha256: 64, sha384: 128, sha512: 128 };

/** @param {any} data @param {BufferEncoding} [encoding] */
const bytesOf = (data, encoding) => (typeof data === "string" ? Buffer.from(data, encoding) : Buffer.from(viewOf(data)));

/** @param {string} name */
function algorithmOf(name) {
  const algorithm = name.toLowerCase().replace("-", "");
  if (!Object.hasOwn(HASHES, algorithm)) throw new Error("Digest method not supported");
  const digest = (/** @type {Uint8Array[]} */ ...parts) => Buffer.from(platform.digest(algorithm, Buffer.concat(parts)) ?? []);
  return { digest, blockBytes: HASHES[algorithm] };
}

/** @param {(...parts: Uint8Array[]) => Buffer} finish */
function hasher(finish) {
  /** @type {Uint8Array[]} */
  const parts = [];
  return {
    /** @param {unknown} data @param {BufferEncoding} [encoding] */
    update(data, encoding) {
      parts.push(bytesOf(data, encoding));
      return this;
    },
    /** @param {BufferEncoding} [encoding] */
    digest(encoding) {
      const digest = finish(Buffer.concat(parts));
      return encoding ? digest.toString(encoding) : digest;
    },
  };
}

const createHash = (/** @type {string} */ name) => hasher(algorithmOf(name).digest);

/** As RFC 2104 defines it. @param {string} name @param {unknown} secret */
function createHmac(name, secret) {
  const [{ digest, blockBytes }, given] = [algorithmOf(name), bytesOf(secret)];
  const key = Buffer.concat([given.length > blockBytes ? digest(given) : given], blockBytes);
  const padded = (/** @type {number} */ pad) => key.map((byte) => byte ^ pad);
  return hasher((message) => digest(padded(0x5c), digest(padded(0x36), message)));
}

/** @param {number} count @param {(error: null, bytes: Buffer) => void} [callback] */
function randomBytes(count, callback) {
  const bytes = Buffer.from(platform.randomBytes(count));
  return callback ? void setImmediate(callback, null, bytes) : bytes;
}

/** @param {number} first @param {number} [second] */
function randomInt(first, second) {
  const [least, end] = second === undefined ? [0, first] : [first, second];
  // With so many bits, the remainder favours no value measurably.
  return least + Number(BigInt(`0x${randomBytes(16)?.toString("hex")}`) % BigInt(end - least));
}

/** @param {Uint8Array} a @param {Uint8Array} b */
function timingSafeEqual(a, b) {
  if (a.length !== b.length) throw new RangeError("Input buffers must have the same byte length");
  return a.reduce((differs, byte, at) => differs | (byte ^ b[at]), 0) === 0;
}

module.exports = {
  ...{ createHash, createHmac, randomBytes, randomInt, timingSafeEqual },
  /** @param {string} name @param {unknown} data @param {BufferEncoding} encoding */
  hash: (name, data, encoding = "hex") => createHash(name).update(data).digest(encoding),
  getHashes: () => Object.keys(HASHES),
  randomUUID: crypto.randomUUID,
  getRandomValues: crypto.getRandomValues,
  webcrypto: crypto,
};
