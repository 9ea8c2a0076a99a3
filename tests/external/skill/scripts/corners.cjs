// Calls that are easy to get nearly right.
const assert = require("assert");
const { exec, execSync, spawn } = require("child_process");
const { once } = require("events");
const fs = require("fs");
const { parseArgs } = require("util");

const codeOf = (work) => {
  try {
    return work();
  } catch (error) {
    return error.code ?? error.name;
  }
};

async function main() {
  const dates = ["2024-01-15 10:30:00-05:00", "2024-01-15 10:30:00-0500", "1/32/2024", "Jan 15, 2024 3:04 PM EST", String(new Date(5e3))];
  console.log(dates.map((text) => Date.parse(text)), new Date(0) instanceof Date, new Date(0).constructor === Date);
  console.log(Buffer.from("a%%EOF%%EOF").lastIndexOf("%%EOF"), Buffer.alloc(3).fill(" "), Buffer.from([1, 255, 216]).indexOf("ffd8", 0, "hex"));
  console.log(codeOf(() => parseArgs({ args: ["--out", "--dry"], options: { out: { type: "string" }, dry: { type: "boolean" } } })));
  console.log(codeOf(() => assert.throws(() => assert.fail("a"), new Error("b"))));

  let piped = "";
  process.stdin.on("readable", () => (piped += process.stdin.read() ?? ""));
  await once(process.stdin, "end");
  fs.mkdirSync("private", { mode: 0o700 });
  fs.writeFileSync("private/lines", piped.repeat(5000), { mode: "600" });
  await once(fs.createWriteStream("private/lines", { flags: "r+", start: 5 }).end("XX"), "finish");
  let encoded = "";
  for await (const chunk of fs.createReadStream("private/lines", "base64")) encoded += chunk;
  console.log(piped.length, Buffer.from(encoded, "base64").length);

  const descriptor = fs.openSync("private/lines");
  console.log(await new Promise((done) => fs.read(descriptor, Buffer.alloc(4), 1, 3, 4, (...all) => done(all))));
  console.log(String(execSync("wc -l", { stdio: [descriptor, "pipe", "pipe"] })).trim());
  const counter = spawn("wc", ["-c"]);
  fs.createReadStream("private/lines").pipe(counter.stdin);
  console.log(String(await once(counter.stdout, "data")).trim());
  console.log(await new Promise((done) => exec("echo a", (_, stdout) => done(stdout)).stdout.on("data", () => {})));

  AbortSignal.timeout(3_600_000);
  process.on("unhandledRejection", (reason) => console.log("unhandled", reason));
  process.once("beforeExit", () => setTimeout(() => null.field));
  Promise.reject(1);
}

main();
