/** @param {any} value @param {Map<object, unknown>} made Keeps cycles and shared parts as they are. @returns {any} */
function clone(value, made) {
  if (typeof value === "function" || typeof value === "symbol" || value instanceof Promise) {
    throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (made.has(value)) return made.get(value);
  const copy = emptyCopy(value, made);
  made.set(value, copy);
  if (value instanceof Map) for (const [key, item] of value) copy.set(clone(key, made), clone(item, made));
  else if (value instanceof Set) for (const item of value) copy.add(clone(item, made));
  else if (!ArrayBuffer.isView(value) && !(value instanceof String)) {
    for (const key of Object.keys(value)) {
      const field = { value: clone(value[key], made), writable: true, enumerable: true, configurable: true };
      Object.defineProperty(copy, key, field);
    }
  }
  return copy;
}

/** @param {any} value @param {Map<object, unknown>} made @returns {any} */
function emptyCopy(value, made) {
  const classes = /** @type {any} */ (globalThis);
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const { length = value.byteLength, [Symbol.toStringTag]: name } = /** @type {any} */ (value);
    return new classes[name](clone(value.buffer, made), value.byteOffset, length);
  }
  if (value instanceof Error) {
    const Class = classes[value.name]?.prototype instanceof Error ? classes[value.name] : Error;
    return Object.defineProperty(new Class(value.message), "stack", { value: value.stack, writable: true, configurable: true });
  }
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if ([Number, String, Boolean].some((Class) => value instanceof Class)) return Object(value.valueOf());
  return value instanceof Map ? new Map() : value instanceof Set ? new Set() : {};
}

export default function () {
  return { structuredClone: (/** @type {unknown} */ value) => clone(value, new Map()) };
}
