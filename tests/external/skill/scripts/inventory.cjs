#!/usr/bin/env node
// In the style of older Node scripts: `require`, synchronous files, and arguments read by hand.
const crypto = require("crypto");
const fs = require("fs");
const os = require("os");
const path = require("path");
const { execSync, spawnSync } = require("child_process");

function walk(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    return entry.isDirectory() ? walk(file) : [file];
  });
}

function main([folder, out = "inventory/list.json"]) {
  const files = walk(folder).map((file) => ({
    name: path.relative(folder, file),
    kind: path.extname(file),
    bytes: fs.statSync(file).size,
    digest: crypto.createHash("sha256").update(fs.readFileSync(file)).digest("base64url").slice(0, 12),
  }));
  console.log(files, new Map([["sizes", files.flatMap(({ bytes }) => Array(9).fill(bytes))]]));
  console.log("%s: %d files", folder, files.length, Buffer.from("süd"), new Set([1n, -0, null]), { a: { b: { c: { d: 1 } } } });

  const draft = path.join(fs.mkdtempSync(path.join(os.tmpdir(), "inventory-")), "draft");
  fs.writeFileSync(draft, JSON.stringify(files, null, 2) + os.EOL);
  fs.mkdirSync(path.dirname(out), { recursive: true });
  fs.copyFileSync(draft, out);
  fs.appendFileSync(out, fs.readFileSync(path.join(__dirname, "..", "assets", "heading.md")));
  fs.rmSync(path.dirname(draft), { recursive: true });

  console.log(execSync(`grep -c name ${out}`, { encoding: "utf8" }).trim());
  const child = spawnSync(process.execPath, ["-p", "require('fs').readFileSync(0, 'utf8').length"], { input: "four" });
  console.log(child.status, String(child.stdout), crypto.createHmac("sha1", "key").update("text").digest("hex"));
}

if (require.main === module) {
  try {
    main(process.argv.slice(2));
  } catch (error) {
    console.log(error.code, error.message);
    process.exitCode = 2;
  }
}
module.exports = { walk };
