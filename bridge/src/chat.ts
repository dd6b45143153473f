// Sends one request to a language model, and relays its reply.

import type { ServerResponse } from "node:http";
import * as vscode from "vscode";
import { type Ending, EventStream } from "./events";
import { hasImages, toEditorMessages } from "./messages";
import { selectModel } from "./models";
import { messageOf } from "./refusal";
import type { ChatRequest } from "./request";

const JUSTIFICATION = "hal, an assistant in your R session, sends your prompts and the results of its tools.";

export async function chat(request: ChatRequest, response: ServerResponse): Promise<void> {
  const model = await selectModel(request.selector);
  if (response.destroyed) return;

  const cancellation = new vscode.CancellationTokenSource();
  const { token } = cancellation;
  const cancel = (): void => cancellation.cancel();
  response.once("close", cancel);
  const events = new EventStream(response);

  const relay = async (withImages: boolean): Promise<void> => {
    const options = { justification: JUSTIFICATION, tools: request.tools.length ? request.tools : undefined };
    const reply = await model.sendRequest(toEditorMessages(request.messages, withImages), options, token);
    for await (const part of reply.stream) {
      if (token.isCancellationRequested) return;
      if (part instanceof vscode.LanguageModelTextPart && part.value) {
        events.output({ type: "text", value: part.value });
      } else if (part instanceof vscode.LanguageModelToolCallPart) {
        events.output({ type: "tool_call", callId: part.callId, name: part.name, input: part.input });
      }
    }
  };

  try {
    await relay(true).catch((error: unknown) => {
      const canRetry = hasImages(request.messages) && !events.hasOutput && !token.isCancellationRequested;
      if (!canRetry || !mayBeAboutImages(error)) throw error;
      events.notice({ type: "notice", kind: "no_images" });
      return relay(false);
    });
    events.end({ type: "done" });
  } catch (error) {
    events.end(failure(error));
  } finally {
    response.off("close", cancel);
    cancellation.dispose();
  }
}

/** The API has no vision flag and no code for a refused image, so only other known causes rule it out. */
function mayBeAboutImages(error: unknown): boolean {
  return !(error instanceof vscode.LanguageModelError && ["NoPermissions", "NotFound", "Blocked"].includes(error.code));
}

function failure(error: unknown): Ending {
  if (!(error instanceof vscode.LanguageModelError)) return { type: "error", message: messageOf(error) };
  // An Unknown error keeps the provider's own words in its cause.
  const cause = error.cause === undefined ? "" : messageOf(error.cause);
  const message = error.message.includes(cause) ? error.message : `${error.message} ${cause}`.trim();
  return { type: "error", message, code: error.code || "Unknown" };
}
