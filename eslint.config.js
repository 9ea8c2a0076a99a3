import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["target/", "host/server/page/bundled/libraries.js"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, process: "readonly" } } },
  { files: ["**/*.cjs", "tests/external/skill/**"], languageOptions: { globals: globals.node } },
  { files: ["**/*.ts"], languageOptions: { parser: typescript.parser }, rules: { "no-undef": "off", "no-unused-vars": "off" } },
];
