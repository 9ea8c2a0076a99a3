import { commands, conversation, files, model, prompt, store } from "neo";

const authorization = `Bearer ${process.env.TOKEN}`;

export async function run({ step, text, count, ratio, flag, items, anything = null }) {
  if (step === "types") {
    const sum = items.reduce((total, item) => total + item, 0);
    return { text: `${text}!`, count: count + 1, ratio: ratio / 2, flag: !flag, sum, anything };
  }
  if (step === "file" || step === "fail") {
    const content = files.read(text);
    files.write("out/copy.txt", content);
    console.error(`copied ${text}`);
    if (step === "fail") throw new Error("it went wröng");
    return { content };
  }
  if (step === "http") {
    const response = await fetch(text, { method: "POST", body: "bödy", headers: { authorization } });
    return { status: response.status, body: await response.text() };
  }
  if (step === "capabilities") {
    const calls = (store.get("calls") ?? 0) + 1;
    store.set("calls", calls);
    const shouted = commands.run(["tr", "a-z", "A-Z"], { stdin: text }).stdout;
    return { calls, answer: model.ask(text, { system: prompt() }), goal: conversation.goal(), shouted };
  }
  for (;;);
}
