// Bundles a neuro's source and makes a component of it. `neo skill build` runs this in the neuro's folder.

import { readFile, writeFile } from "node:fs/promises";
import { SourceMap } from "node:module";
import { join, relative, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";

import { componentize } from "@bytecodealliance/componentize-js";
import { build, formatMessages } from "esbuild";

import { BUNDLE, origin } from "./places.js";

const SDK = fileURLToPath(new URL("..", import.meta.url));
const [folder, stage] = [process.cwd(), process.argv[2]];
/** @type {{main: string, environment: Record<string, string>}} */
const { main, environment } = JSON.parse(await readFile(join(stage, "settings.json"), "utf8"));

/** @type {Record<string, string>} */
const MODULES = { neo: join(SDK, "neo.js"), "neo:host": join(SDK, "compiled/host.js"), "neo:main": resolve(main) };

/** @param {string} text @returns {never} */
function fail(text) {
  console.error(text.trimEnd());
  process.exit(1);
}

/** @param {{errors: import("esbuild").Message[]}} failure */
async function explain({ errors }) {
  if (errors.some(({ text, location }) => text.includes('import "run"') && location?.file.endsWith("entry.js"))) {
    return `${main} must \`export async function run(params)\``;
  }
  const withoutAdvice = errors.map((error) => ({
    ...error,
    notes: error.notes.map(({ text, location }) => ({
      location,
      text: text.includes("built into node")
        ? 'Node\'s modules do not exist here; import `files` or `commands` from "neo", or choose a package for browsers.'
        : text.replace(/^You can mark the path.*/s, "If it is a package, add it with `npm install NAME`."),
    })),
  }));
  return (await formatMessages(withoutAdvice, { kind: "error" })).join("");
}

/** @param {string} code @param {string} map @returns {import("./places.js").Origins} */
function origins(code, map) {
  const [parsed, files] = [new SourceMap(JSON.parse(map)), /** @type {string[]} */ ([])];
  const lines = code.split("\n").map((line, index) => {
    const entry = parsed.findEntry(index, Math.max(line.search(/\S/), 0));
    const file = "originalSource" in entry && entry.originalSource && resolve(decodeURI(entry.originalSource));
    if (!file || file.startsWith(SDK)) return 0;
    if (!files.includes(file)) files.push(file);
    return /** @type {[number, number]} */ ([files.indexOf(file), entry.originalLine + 1]);
  });
  return { files: files.map((file) => relative(folder, file)), lines };
}

const bundled = await build({
  entryPoints: [join(SDK, "compiled/entry.js")],
  outfile: BUNDLE,
  write: false,
  bundle: true,
  format: "esm",
  platform: "browser",
  target: "es2022",
  sourcemap: "external",
  sourcesContent: false,
  logLevel: "silent",
  external: ["wasi:*", "neo:skill/*"],
  // A placeholder is the same on every machine, so it can be built in.
  banner: { js: `globalThis.process = { env: ${JSON.stringify(environment)} };` },
  plugins: [{ name: "neo", setup: (on) => on.onResolve({ filter: /^neo(:host|:main)?$/ }, ({ path }) => ({ path: MODULES[path] })) }],
}).catch(async (failure) => fail(failure.errors ? await explain(failure) : String(failure)));

const [map, code] = [".map", ".js"].map((end) => bundled.outputFiles.find(({ path }) => path.endsWith(end))?.text ?? "");
const places = origins(code, map);
await writeFile(join(stage, BUNDLE), `${code}\nglobalThis.neoOrigins = ${JSON.stringify(places)};\n`);

// The engine is shown the current folder while the top level runs, and splits its paths at spaces.
process.chdir(stage);
const { component } = await componentize({
  sourcePath: join(stage, BUNDLE),
  witPath: join(stage, "wit"),
  worldName: "javascript",
  disableFeatures: ["fetch-event"],
}).catch((error) =>
  fail(String(error.message).replace(/[^\s@]*bundle\.js:\d+(:\d+)?/g, (place) => origin(places, place) ?? "neo")),
);
await writeFile(join(stage, "neuro.wasm"), component);
