// Add packages with `npm install`. For files, the model and more: import { files, model } from "neo";

export async function run({ name }: { name: string }): Promise<{ reply: string }> {
  return { reply: `Hello, ${name}!` };
}
