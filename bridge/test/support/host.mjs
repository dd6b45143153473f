// Loads the compiled extension as the editor would, but with the stub `vscode` module.

import Module, { createRequire } from "node:module";
import { join } from "node:path";
import { vscode } from "./vscode.mjs";

const load = Module._load;
Module._load = (name, ...rest) => (name === "vscode" ? vscode : load.call(Module, name, ...rest));

export function loadExtension(folder) {
  const require = createRequire(join(folder, "package.json"));
  const packageJSON = require("./package.json");
  const extension = require(packageJSON.main);
  return {
    deactivate: extension.deactivate,
    /** Resolves to the environment that the extension gives to terminals. */
    async activate() {
      const variables = {};
      const collection = { persistent: true, replace: (name, value) => (variables[name] = value) };
      await extension.activate({ extension: { packageJSON }, environmentVariableCollection: collection });
      return { variables, persistent: collection.persistent };
    },
  };
}
