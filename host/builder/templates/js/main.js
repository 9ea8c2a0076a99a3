// It is live each time that you save. For files, the model and more: import { files, model } from "neo";

/** @param {{name: string}} params */
export async function run({ name }) {
  return { reply: `Hello, ${name}!` };
}
