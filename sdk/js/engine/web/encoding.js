/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  class TextEncoder {
    encoding = "utf-8";

    encode(text = "") {
      return platform.encode(String(text));
    }
  }

  class TextDecoder {
    /** The end of the last piece of a stream, which may be half a character. */
    #held = new Uint8Array();
    #atStart = true;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      const encoding = platform.encodingOf(label);
      if (encoding === undefined) throw new RangeError(`\`${label}\` is not a known encoding`);
      this.encoding = encoding;
      this.fatal = Boolean(fatal);
      this.ignoreBOM = Boolean(ignoreBOM);
    }

    /** @param {ArrayBuffer | ArrayBufferView} input */
    decode(input = new Uint8Array(), { stream = false } = {}) {
      let bytes = ArrayBuffer.isView(input)
        ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
        : new Uint8Array(input);
      if (this.#held.length > 0) {
        const joined = new Uint8Array(this.#held.length + bytes.length);
        joined.set(this.#held);
        joined.set(bytes, this.#held.length);
        bytes = joined;
      }
      const whole = stream ? bytes.length - this.#unfinished(bytes) : bytes.length;
      this.#held = bytes.slice(whole);
      const text = platform.decode(bytes.subarray(0, whole), this.encoding, this.fatal);
      if (text === undefined) throw new TypeError(`the bytes are not valid ${this.encoding}`);
      const dropsMark = this.#atStart && !this.ignoreBOM && text.startsWith("\ufeff");
      this.#atStart = !stream || (this.#atStart && text === "");
      return dropsMark ? text.slice(1) : text;
    }

    /** How many bytes at the end begin a character without finishing it. @param {Uint8Array} bytes */
    #unfinished(bytes) {
      if (this.encoding !== "utf-8") throw new TypeError("only UTF-8 can be decoded as a stream");
      for (let back = 1; back <= Math.min(3, bytes.length); back++) {
        const leadingOnes = Math.clz32(~(bytes[bytes.length - back] << 24));
        if (leadingOnes !== 1) return leadingOnes > back ? back : 0;
      }
      return 0;
    }
  }

  return { TextEncoder, TextDecoder };
}
