// A language model that forwards to an OpenAI-compatible endpoint. It takes `vscode` as an
// argument, to work with both the stub and the real module.

/** Yields the reply to one request as the editor's parts. */
exports.forward = async function* (vscode, url, model, messages, options, token) {
  const abort = new AbortController();
  const subscription = token.onCancellationRequested(() => abort.abort());
  if (token.isCancellationRequested) abort.abort();
  const tools = options.tools?.map(({ name, description, inputSchema }) => {
    return { type: "function", function: { name, description, parameters: inputSchema } };
  });
  try {
    const response = await fetch(`${url}/chat/completions`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ model, stream: true, messages: messages.flatMap((one) => toOpenAi(vscode, one)), tools }),
      signal: abort.signal,
    });
    if (!response.ok) {
      const message = errorMessage(await response.text()) || `HTTP ${response.status}`;
      throw response.status === 429 ? vscode.LanguageModelError.Blocked(message) : new Error(message);
    }
    yield* toParts(vscode, eventData(response.body));
  } finally {
    subscription.dispose();
  }
};

function toOpenAi(vscode, { role, content }) {
  const only = (kind, parts) => parts.filter((part) => part instanceof kind);
  const textOf = (parts) => only(vscode.LanguageModelTextPart, parts).map(({ value }) => value).join("\n");
  const text = textOf(content);

  if (role === vscode.LanguageModelChatMessageRole.Assistant) {
    const calls = only(vscode.LanguageModelToolCallPart, content).map(({ callId, name, input }) => {
      return { id: callId, type: "function", function: { name, arguments: JSON.stringify(input) } };
    });
    return [calls.length ? { role: "assistant", content: text || null, tool_calls: calls } : { role: "assistant", content: text }];
  }

  const results = only(vscode.LanguageModelToolResultPart, content);
  const messages = results.map((result) => ({ role: "tool", tool_call_id: result.callId, content: textOf(result.content) }));
  // A message with the role "tool" cannot hold an image.
  const images = only(vscode.LanguageModelDataPart, [...results.flatMap((result) => result.content), ...content]).map(
    ({ mimeType, data }) => {
      return { type: "image_url", image_url: { url: `data:${mimeType};base64,${Buffer.from(data).toString("base64")}` } };
    },
  );
  if (images.length) messages.push({ role: "user", content: images });
  if (text || !messages.length) messages.push({ role: "user", content: text });
  return messages;
}

async function* toParts(vscode, events) {
  const calls = new Map();
  let finished = false;
  for await (const data of events) {
    if (data === "[DONE]") {
      finished = true;
      continue;
    }
    const event = JSON.parse(data);
    if (event.error) throw new Error(errorMessage(data));
    const { delta, finish_reason: reason } = event.choices?.[0] ?? {};
    if (reason) finished = true;
    if (delta?.content) yield new vscode.LanguageModelTextPart(delta.content);
    for (const piece of delta?.tool_calls ?? []) {
      const call = calls.get(piece.index) ?? { id: piece.id, name: "", input: "" };
      call.name += piece.function?.name ?? "";
      call.input += piece.function?.arguments ?? "";
      calls.set(piece.index, call);
    }
  }
  if (!finished) throw new Error("The model's reply was cut short.");
  for (const { id, name, input } of calls.values()) {
    yield new vscode.LanguageModelToolCallPart(id, name, JSON.parse(input || "{}"));
  }
}

async function* eventData(body) {
  let rest = "";
  for await (const text of body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    yield* lines.filter((line) => line.startsWith("data:")).map((line) => line.slice("data:".length).trim());
  }
}

function errorMessage(body) {
  try {
    const { error } = JSON.parse(body);
    return typeof error === "string" ? error : (error.message ?? body);
  } catch {
    return body;
  }
}
