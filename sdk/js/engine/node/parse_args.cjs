/** @typedef {{type: "string" | "boolean", short?: string, multiple?: boolean, default?: unknown}} Option */

/** @param {string} code @param {string} message @returns {never} */
function refuse(code, message) {
  throw Object.assign(new TypeError(message), { code: `ERR_PARSE_ARGS_${code}` });
}

/** Node's `util.parseArgs`.
 * @param {{args?: string[], options?: Record<string, Option>, strict?: boolean, allowPositionals?: boolean}} config */
function parseArgs({ args = process.argv.slice(process.execArgv.length > 0 ? 1 : 2), options = {}, strict = true, allowPositionals = !strict } = {}) {
  const [rest, values] = [[...args], Object.create(null)];
  /** @type {string[]} */
  const positionals = [];

  /** @param {string} name @param {string} written @param {string} [attached] */
  function take(name, written, attached) {
    const option = Object.hasOwn(options, name) ? options[name] : undefined;
    if (strict && !option) refuse("UNKNOWN_OPTION", `Unknown option '${written}'`);
    const value = attached ?? (option?.type === "string" ? rest.shift() : true);
    if (strict && typeof value !== option?.type) {
      refuse("INVALID_OPTION_VALUE", `Option '${written}' ${value === undefined ? "argument missing" : "does not take an argument"}`);
    }
    if (strict && attached === undefined && /^-./.test(String(value))) {
      refuse("INVALID_OPTION_VALUE", `Option '${written}' argument is ambiguous`);
    }
    values[name] = option?.multiple ? [...(values[name] ?? []), value] : (value ?? true);
  }

  for (let word; (word = rest.shift()) !== undefined; ) {
    if (word === "--") positionals.push(...rest.splice(0));
    else if (word.startsWith("--")) {
      const [name, attached] = word.slice(2).split(/=(.*)/s);
      take(name, `--${name}`, attached);
    } else if (word.startsWith("-") && word !== "-") {
      const [letter, after] = [word[1], word.slice(2)];
      const name = Object.keys(options).find((own) => options[own].short === letter) ?? letter;
      const takesText = options[name]?.type === "string";
      if (after && !takesText) rest.unshift(`-${after}`);
      take(name, `-${letter}`, (takesText && after) || undefined);
    } else positionals.push(word);
  }
  if (positionals.length > 0 && !allowPositionals) {
    refuse("UNEXPECTED_POSITIONAL", `Unexpected argument '${positionals[0]}'. This command does not take positional arguments`);
  }
  for (const [name, option] of Object.entries(options)) if ("default" in option) values[name] ??= option.default;
  return { values, positionals };
}

module.exports = { parseArgs };
