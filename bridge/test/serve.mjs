// Runs the committed .vsix without an editor: `node test/serve.mjs MODEL_URL [--no-models]`.
// Prints the path of its discovery file, and ends when its standard input closes.

import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { unzipSync } from "fflate";
import { VSIX } from "../scripts/contents.mjs";
import { forward } from "./support/forward.cjs";
import { loadExtension } from "./support/host.mjs";
import { editor, stubModel, vscode } from "./support/vscode.mjs";

function loadPackaged() {
  const folder = mkdtempSync(join(tmpdir(), "hal-bridge-"));
  try {
    for (const [path, bytes] of Object.entries(unzipSync(readFileSync(VSIX)))) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), bytes);
    }
    return loadExtension(join(folder, "extension"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const [url, option] = process.argv.slice(2);
if (!url) {
  console.error("usage: node test/serve.mjs MODEL_URL");
  process.exit(2);
}

const ids = option === "--no-models" ? [] : ["scripted", "other"];
editor.models = ids.map((id) => stubModel(id, (...request) => forward(vscode, url, id, ...request)));
editor.setFolders([{ scheme: "file", fsPath: process.cwd() }]);
const extension = loadPackaged();
const { variables } = await extension.activate();
console.log(variables.HAL_BRIDGE_FILE);
await once(process.stdin.resume(), "end");
extension.deactivate();
