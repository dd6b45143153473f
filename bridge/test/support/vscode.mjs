// A stand-in for the part of the `vscode` module that the bridge uses.

import { EventEmitter } from "node:events";

function subscribe(emitter, name, listener) {
  emitter.on(name, listener);
  return { dispose: () => emitter.off(name, listener) };
}

class LanguageModelTextPart {
  constructor(value) {
    this.value = value;
  }
}

class LanguageModelToolCallPart {
  constructor(callId, name, input) {
    Object.assign(this, { callId, name, input });
  }
}

class LanguageModelToolResultPart {
  constructor(callId, content) {
    Object.assign(this, { callId, content });
  }
}

class LanguageModelDataPart {
  static image = (data, mimeType) => new LanguageModelDataPart(data, mimeType);

  constructor(data, mimeType) {
    Object.assign(this, { data, mimeType });
  }
}

class LanguageModelChatMessage {
  constructor(role, content) {
    Object.assign(this, { role, content });
  }
}

class LanguageModelError extends Error {
  static NoPermissions = (message) => new LanguageModelError(message, "NoPermissions");
  static NotFound = (message) => new LanguageModelError(message, "NotFound");
  static Blocked = (message) => new LanguageModelError(message, "Blocked");

  constructor(message, code, cause) {
    super(message, { cause });
    this.code = code ?? "";
  }
}

class CancellationTokenSource {
  #emitter = new EventEmitter();
  token = {
    isCancellationRequested: false,
    onCancellationRequested: (listener) => subscribe(this.#emitter, "cancel", listener),
  };

  cancel() {
    this.token.isCancellationRequested = true;
    this.#emitter.emit("cancel");
  }

  dispose() {
    this.#emitter.removeAllListeners();
  }
}

const changes = new EventEmitter();

/** What the editor holds: tests set this, and the bridge sees it through `vscode`. */
export const editor = {
  models: [],
  setFolders(uris) {
    vscode.workspace.workspaceFolders = uris?.map((uri) => ({ uri }));
    changes.emit("folders");
  },
};

export const vscode = {
  CancellationTokenSource,
  LanguageModelChatMessage,
  LanguageModelChatMessageRole: { User: 1, Assistant: 2 },
  LanguageModelDataPart,
  LanguageModelError,
  LanguageModelTextPart,
  LanguageModelToolCallPart,
  LanguageModelToolResultPart,
  lm: {
    selectChatModels: async (selector = {}) =>
      editor.models.filter((model) => Object.entries(selector).every(([key, value]) => model[key] === value)),
  },
  workspace: {
    workspaceFolders: undefined,
    onDidChangeWorkspaceFolders: (listener) => subscribe(changes, "folders", listener),
  },
};

/** `reply(messages, options, token)` returns the stream of parts. */
export function stubModel(id, reply, fields = {}) {
  const sendRequest = async (...args) => ({ stream: await reply(...args) });
  return { id, vendor: "test", family: id, name: id, version: "1", maxInputTokens: 128000, sendRequest, ...fields };
}
