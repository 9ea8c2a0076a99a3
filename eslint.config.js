import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, process: "readonly" } } },
  { files: ["**/*.ts"], languageOptions: { parser: typescript.parser }, rules: { "no-unused-vars": "off" } },
];
