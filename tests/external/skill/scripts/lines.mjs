// In the style of newer Node scripts: modules, promises, `parseArgs` and a stream of lines.
import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";

import { walk } from "./inventory.cjs";

const options = { column: { type: "string", short: "c", default: "0" }, verbose: { type: "boolean", short: "v" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const cells = [];
for await (const line of createInterface({ input: process.stdin })) cells.push(line.split(",")[Number(values.column)]);
console.log(basename(fileURLToPath(import.meta.url)), { ...values }, positionals, cells, walk("docs"));

const patterns = [/,/, /(,)|(;)/y, /(?:)/, /(?:)/u, /\s*/g, /$/m, /(?=b)/, /x*?/];
for (const text of ["", "a, b;🌍\nb,"]) console.log(JSON.stringify(patterns.flatMap((at) => [text.split(at), text.split(at, 2)])));

await mkdir("made/deep", { recursive: true });
await writeFile("made/deep/cells.tmp", cells.join("\n"));
await Promise.all([pause(2), rename("made/deep/cells.tmp", "made/cells.txt")]);
assert.deepEqual((await readFile("made/cells.txt", "utf8")).split("\n"), cells);
console.log(await promisify(exec)("sort -r made/cells.txt | head -1"));
process.on("exit", (status) => console.log("ends with", status));
await readFile(positionals[0] ?? "made/cells.txt");
