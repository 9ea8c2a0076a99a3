// Writes `libraries.js` and `LICENSES.txt` beside this file. Both are committed, so that Neo builds without Node.js.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { build } from "esbuild";

const here = import.meta.dirname;
const { metafile } = await build({
  entryPoints: [join(here, "../libraries.js")],
  outfile: join(here, "libraries.js"),
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  banner: { js: "// Made by `npm run bundle`. The licences are at /page/LICENSES.txt." },
  metafile: true,
});

const folders = new Set(Object.keys(metafile.inputs).flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = [...folders].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
});
writeFileSync(join(here, "LICENSES.txt"), licences.join("\n---\n\n"));
