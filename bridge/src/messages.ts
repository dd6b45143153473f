// hal's messages as the editor's classes.

import * as vscode from "vscode";
import type { Message, Part } from "./request";

const IN_PLACE_OF_IMAGE = "[A plot was drawn, but this model cannot see the plot.]";

/** Whether there are plots, which a request can do without. An image that the user attached is never left out. */
export function hasImages(messages: Message[]): boolean {
  return messages.some(({ parts }) => parts.some((part) => part.type === "tool_result" && part.image));
}

export function toEditorMessages(messages: Message[], withImages: boolean): vscode.LanguageModelChatMessage[] {
  const { User, Assistant } = vscode.LanguageModelChatMessageRole;
  return messages.map(({ role, parts }) => {
    const content = parts.map((part) => toEditorPart(part, withImages));
    return new vscode.LanguageModelChatMessage(role === "user" ? User : Assistant, content);
  });
}

function toEditorPart(part: Part, withImages: boolean): vscode.LanguageModelInputPart {
  switch (part.type) {
    case "text":
      return new vscode.LanguageModelTextPart(part.value);
    case "image":
      return vscode.LanguageModelDataPart.image(part.image.data, part.image.mimeType);
    case "tool_call":
      return new vscode.LanguageModelToolCallPart(part.callId, part.name, part.input);
    case "tool_result": {
      const content: unknown[] = [new vscode.LanguageModelTextPart(part.content)];
      if (part.image) {
        content.push(
          withImages
            ? vscode.LanguageModelDataPart.image(part.image.data, part.image.mimeType)
            : new vscode.LanguageModelTextPart(IN_PLACE_OF_IMAGE),
        );
      }
      return new vscode.LanguageModelToolResultPart(part.callId, content);
    }
  }
}
