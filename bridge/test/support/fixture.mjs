// The extension as `tsc` compiled it, active for the length of one test.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../scripts/contents.mjs";
import { connect } from "./client.mjs";
import { loadExtension } from "./host.mjs";
import { editor, stubModel, vscode } from "./vscode.mjs";

export const extension = loadExtension(ROOT);
export const say = (text) => new vscode.LanguageModelTextPart(text);

/** Points every place where discovery files go at a fresh folder. */
export function isolate(t) {
  const folder = mkdtempSync(join(tmpdir(), "hal-bridge-"));
  Object.assign(process.env, { XDG_RUNTIME_DIR: folder, LOCALAPPDATA: folder, HOME: folder });
  editor.setFolders(undefined);
  t.after(() => {
    extension.deactivate();
    rmSync(folder, { recursive: true });
  });
  return folder;
}

/** Starts a bridge whose one model answers with `reply`, and records each request in `requests`. */
export async function start(t, reply = () => [say("Hi")]) {
  isolate(t);
  const requests = [];
  editor.models = [
    stubModel("first", (messages, options, token) => {
      requests.push({ messages, options, token });
      return reply(requests.length);
    }),
  ];
  const { variables } = await extension.activate();
  return { ...connect(variables.HAL_BRIDGE_FILE), requests };
}
