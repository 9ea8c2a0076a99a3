// Turns places in the bundle back into places in the source.

export const BUNDLE = "bundle.js";

/** @typedef {{files: string[], lines: ([number, number] | 0)[]}} Origins Each bundled line's file and line. */

/** `undefined` for a line of Neo's own. @param {Origins} origins @param {string} text */
export function origin(origins, text) {
  const found = origins.lines[Number(text.match(/bundle\.js:(\d+)/)?.[1]) - 1];
  return found ? `${origins.files[found[0]]}:${found[1]}` : undefined;
}
