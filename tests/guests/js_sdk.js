import { conversation, files, model, store } from "neo";

function failure(attempt) {
  try {
    attempt();
  } catch (error) {
    return error.kind;
  }
}

async function fetched(site, other) {
  const pair = await Promise.all(["a", "b"].map(async (word) => (await fetch(`${site}/pair?${word}`)).text()));
  const posted = { method: "POST", body: "x".repeat(100_000), headers: { Authorization: "mine" } };
  const moved = await fetch(`${site}/redirect?${other}/?there`, posted);
  const held = await fetch(new URL("/redirect?/", site), { redirect: "manual" });
  // More than a call could make if each left its handles open.
  for (let round = 0; round < 90; round++) await fetch(site);
  return {
    pair,
    moved: [moved.redirected, await moved.text()],
    held: held.headers.get("Location"),
    aborted: await fetch(`${site}/gate`, { signal: AbortSignal.timeout(20) }).catch((error) => error.name),
    large: (await (await fetch(`${site}/mebibytes?8`)).arrayBuffer()).byteLength,
    refused: await fetch("https://example.com", posted).catch((error) => error.kind),
  };
}

export async function run({ site, other }) {
  files.write("out/deep/er/a.txt", "\ufeffone");
  files.append("/out/deep/er/a.txt", new TextEncoder().encode(" twö"));
  files.rename("out/deep/er/a.txt", "out/b.txt");
  files.remove("out/deep/er");
  files.write("out/bytes", Uint8Array.of(0xff, 0));
  // More than a call may hold open at once.
  for (let round = 0; round < 100; round++) files.read("out/b.txt");
  store.set("a", { n: 1 });
  store.set("b", 2);
  store.delete("b");
  conversation.setVariable("v", [1]);
  const tools = [{ name: "run_plan", description: "", parameters: { type: "object" } }];
  return {
    text: files.read("out/b.txt"),
    bytes: [...files.readBytes("out/bytes")],
    names: [files.list("out"), files.list("out/deep")],
    stat: [files.stat("out/b.txt"), files.exists("out/gone")],
    failures: ["out/bytes", "out/gone", "private.txt"].map((path) => failure(() => files.read(path))),
    store: [store.get("a"), store.keys(), store.get("b") === undefined],
    conversation: [conversation.variable("v"), conversation.history(), conversation.results()],
    calls: model.send({ messages: [{ role: "user", text: "go" }], tools }).toolCalls,
    ...(await fetched(site, other)),
  };
}
