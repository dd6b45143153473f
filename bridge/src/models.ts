// Lists and selects the editor's language models.

import * as vscode from "vscode";
import { Refusal } from "./refusal";
import type { Selector } from "./request";

export async function listModels(): Promise<object[]> {
  const models = await vscode.lm.selectChatModels();
  return models.map(({ id, vendor, family, name, version, maxInputTokens }) => {
    return { id, vendor, family, name, version, maxInputTokens };
  });
}

export async function selectModel(selector: Selector): Promise<vscode.LanguageModelChat> {
  const { id, ...rest } = selector;
  let [model] = await vscode.lm.selectChatModels(selector);
  // Ids often carry a date or a vendor's prefix, so the name that a user knows is the family.
  if (!model && id && (rest.family ?? id) === id) [model] = await vscode.lm.selectChatModels({ ...rest, family: id });
  if (model) return model;
  const wanted = Object.entries(selector).map(([key, value]) => `${key} "${value}"`);
  throw new Refusal(404, `The editor offers no language model${wanted.length ? ` with ${wanted.join(" and ")}` : ""}.`);
}
