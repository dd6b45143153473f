// Runs inside the real editor. It offers a model, and has a terminal write its HAL_BRIDGE_FILE to HAL_TEST_REPORTS.

const { setTimeout: sleep } = require("node:timers/promises");
const vscode = require("vscode");
const { forward } = require("../support/forward.cjs");

const MODEL = {
  id: "scripted",
  family: "scripted",
  name: "scripted",
  version: "1",
  maxInputTokens: 128000,
  maxOutputTokens: 4096,
  capabilities: { toolCalling: true, imageInput: true },
  // A proposed API, and the only way to make the editor ask for consent.
  requiresAuthorization: { label: "Test" },
};

exports.activate = async () => {
  const url = process.env.HAL_TEST_MODEL_URL;
  vscode.lm.registerLanguageModelChatProvider("test", {
    provideLanguageModelChatInformation: () => [MODEL],
    provideTokenCount: async () => 1,
    async provideLanguageModelChatResponse(model, messages, options, progress, token) {
      for await (const part of forward(vscode, url, model.id, messages, options, token)) progress.report(part);
    },
  });

  // Declaring a dependency would activate the bridge, and hide a failure to start by itself.
  while (!vscode.extensions.getExtension("hal.hal-bridge").isActive) await sleep(50);
  const terminal = vscode.window.createTerminal({ shellPath: "/bin/sh" });
  terminal.sendText('echo "$HAL_BRIDGE_FILE" > "$HAL_TEST_REPORTS/terminal"');
};
