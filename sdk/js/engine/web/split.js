// QuickJS splits by trying a pattern at each character in turn. Searching for it takes under half the fuel.

const MOST_KEPT = 100;

/** Compiled once, since a script often splits each of many lines. @type {Map<string, RegExp>} */
const searches = new Map();

/** @param {RegExp} pattern */
function searchFor({ source, flags }) {
  const key = `${flags}/${source}`;
  if (searches.size > MOST_KEPT) searches.clear();
  const search = searches.get(key) ?? new RegExp(source, `${flags.replace(/[gy]/g, "")}g`);
  searches.set(key, search);
  search.lastIndex = 0;
  return search;
}

export default function () {
  return {
    /** @this {RegExp} @param {unknown} value @param {number} [limit] */
    split(value, limit) {
      const [text, search, most] = [String(value), searchFor(this), (limit ?? -1) >>> 0];
      if (text === "") return most === 0 || search.test(text) ? [] : [text];
      const parts = [];
      let from = 0;
      for (let match; parts.length < most && (match = search.exec(text)) && match.index < text.length; ) {
        if (search.lastIndex === from) {
          search.lastIndex += /[uv]/.test(search.flags) && Number(text.codePointAt(from)) > 0xffff ? 2 : 1;
          continue;
        }
        parts.push(text.slice(from, match.index));
        for (let group = 1; group < match.length; group++) parts.push(match[group]);
        from = search.lastIndex;
      }
      parts.push(text.slice(from));
      parts.length = Math.min(parts.length, most);
      return parts;
    },
  };
}
