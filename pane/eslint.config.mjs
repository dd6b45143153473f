import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const nodeGlobals = Object.fromEntries(["console", "process"].map((name) => [name, "readonly"]));
const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Text stays text: use el()." }));

export default defineConfig(
  { ignores: ["out"] },
  js.configs.recommended,
  { languageOptions: { globals: nodeGlobals }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  {
    files: ["src/**/*.ts"],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "no-restricted-properties": ["error", ...parsesHtml],
    },
  },
);
