import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { HELLO, until } from "./support/client.mjs";
import { say, start } from "./support/fixture.mjs";
import { editor, stubModel, vscode } from "./support/vscode.mjs";

const { LanguageModelChatMessage, LanguageModelDataPart, LanguageModelError, LanguageModelToolCallPart, LanguageModelToolResultPart } = vscode;
const DONE = { type: "done" };
const NOTICE = { type: "notice", kind: "no_images" };
const CALL = { type: "tool_call", callId: "c1", name: "eval_r", input: { code: "plot(1)" } };
const callPart = new LanguageModelToolCallPart(CALL.callId, CALL.name, CALL.input);
const WITH_PLOT = [
  ...HELLO,
  { role: "assistant", content: [{ type: "text", value: "Drawing." }, CALL] },
  { role: "user", content: [{ type: "tool_result", callId: "c1", content: "Drawn.", image: { data: "AQID" } }] },
];

test("text and tool calls are relayed, and other parts are not", async (t) => {
  const bridge = await start(t, () => [say("é\n\n"), { value: "a thought" }, say(""), callPart]);
  assert.deepEqual(await bridge.chat({ messages: HELLO }), [{ type: "text", value: "é\n\n" }, CALL, DONE]);
  assert.equal(bridge.requests[0].token.isCancellationRequested, false);
});

test("messages, images and tools reach the model", async (t) => {
  const bridge = await start(t);
  const parameters = { type: "object", required: ["code"] };
  await bridge.chat({ id: null, messages: WITH_PLOT, tools: [{ name: "eval_r", description: "Runs R.", parameters }, { name: "bare" }] });
  const [{ messages, options }] = bridge.requests;
  const image = LanguageModelDataPart.image(Buffer.from([1, 2, 3]), "image/png");
  assert.deepEqual(messages, [
    new LanguageModelChatMessage(1, [say("Hello")]),
    new LanguageModelChatMessage(2, [say("Drawing."), callPart]),
    new LanguageModelChatMessage(1, [new LanguageModelToolResultPart("c1", [say("Drawn."), image])]),
  ]);
  assert.deepEqual(options.tools, [
    { name: "eval_r", description: "Runs R.", inputSchema: parameters },
    { name: "bare", description: "", inputSchema: { type: "object", properties: {} } },
  ]);
});

test("id, vendor and family select the model", async (t) => {
  const bridge = await start(t);
  const model = (id, family, vendor) => stubModel(id, () => [say(id)], { family, vendor });
  editor.models = [model("a-1", "b", "x"), model("b", "c", "x"), model("c-1", "c", "y")];
  const found = [[{}, "a-1"], [{ id: "b" }, "b"], [{ id: "c" }, "b"], [{ id: "c", vendor: "y" }, "c-1"], [{ family: "b" }, "a-1"], [{ vendor: "y" }, "c-1"]];
  for (const [selector, id] of found) assert.equal((await bridge.chat({ ...selector, messages: HELLO }))[0].value, id);
  for (const selector of [{ id: "d" }, { id: "b", vendor: "y" }, { id: "c", family: "b" }]) {
    const { status, body } = await bridge.json("POST", "/chat", { ...selector, messages: HELLO });
    assert.equal(status, 404);
    assert.match(body.error, new RegExp(`id "${selector.id}"`));
  }
  editor.models = [];
  assert.equal((await bridge.json("POST", "/chat", { messages: HELLO })).status, 404);
});

test("an attached image reaches the model, and is never left out", async (t) => {
  const bridge = await start(t, () => Promise.reject(new Error("No images")));
  const content = [{ type: "image", mimeType: "image/jpeg", data: "AQID" }];
  assert.deepEqual(await bridge.chat({ messages: [{ role: "user", content }] }), [{ type: "error", message: "No images" }]);
  const image = LanguageModelDataPart.image(Buffer.from([1, 2, 3]), "image/jpeg");
  assert.deepEqual(bridge.requests.map(({ messages }) => messages), [[new LanguageModelChatMessage(1, [image])]]);
});

test("a refused image is replaced by text, once", async (t) => {
  const bridge = await start(t, function* (number) {
    if (number !== 2) throw new Error(`Refusal ${number}`);
    yield say("Fine");
  });
  assert.deepEqual(await bridge.chat({ messages: WITH_PLOT }), [NOTICE, { type: "text", value: "Fine" }, DONE]);
  const [output, standIn] = bridge.requests[1].messages[2].content[0].content;
  assert.equal(output.value, "Drawn.");
  assert.match(standIn.value, /cannot see the plot/);
  assert.deepEqual(await bridge.chat({ messages: WITH_PLOT }), [NOTICE, { type: "error", message: "Refusal 4" }]);
});

test("a failure after output is not retried", async (t) => {
  const bridge = await start(t, function* () {
    yield say("Half");
    throw new Error("Lost");
  });
  assert.deepEqual(await bridge.chat({ messages: WITH_PLOT }), [{ type: "text", value: "Half" }, { type: "error", message: "Lost" }]);
});

for (const code of ["NoPermissions", "NotFound", "Blocked"]) {
  test(`${code} is reported, and not blamed on an image`, async (t) => {
    const bridge = await start(t, () => Promise.reject(LanguageModelError[code]("No")));
    assert.deepEqual(await bridge.chat({ messages: WITH_PLOT }), [{ type: "error", message: "No", code }]);
    assert.equal(bridge.requests.length, 1);
  });
}

test("an Unknown error includes its cause", async (t) => {
  const bridge = await start(t, () => Promise.reject(new LanguageModelError("Failed.", "Unknown", new Error("Too long."))));
  assert.deepEqual(await bridge.chat({ messages: HELLO }), [{ type: "error", message: "Failed. Too long.", code: "Unknown" }]);
});

test("headers come at once, and a comment every 10 s until the first output", async (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const steps = new EventEmitter();
  const bridge = await start(t, async function* () {
    await once(steps, "consent");
    yield say("Hi");
    t.mock.timers.tick(60_000);
  });
  const response = await bridge.open("POST", "/chat", { messages: HELLO });
  assert.equal(response.headers["content-type"], "text/event-stream");
  t.mock.timers.tick(10_000);
  t.mock.timers.tick(10_000);
  t.mock.timers.tick(9_999);
  steps.emit("consent");
  assert.equal(await text(response), ': waiting\n\n: waiting\n\ndata: {"type":"text","value":"Hi"}\n\ndata: {"type":"done"}\n\n');
});

test("closing the connection cancels the request, with no retry", async (t) => {
  const bridge = await start(t, () => new Promise((_, reject) => bridge.requests[0].token.onCancellationRequested(reject)));
  (await bridge.open("POST", "/chat", { messages: WITH_PLOT })).destroy();
  await until("cancellation", () => bridge.requests[0].token.isCancellationRequested);
  assert.deepEqual([await bridge.running(), bridge.requests.length], [0, 1]);
});

test("a client that leaves while the model is being selected costs no request", async (t) => {
  const bridge = await start(t);
  let select;
  t.mock.method(vscode.lm, "selectChatModels", () => new Promise((resolve) => (select = resolve)));
  const request = bridge.begin("POST", "/chat").on("error", () => {});
  request.end(JSON.stringify({ messages: HELLO }));
  await until("the selection", () => select);
  request.destroy();
  await until("a free slot", async () => (await bridge.running()) === 0);
  select(editor.models);
  assert.deepEqual([await bridge.running(), bridge.requests.length], [0, 0]);
});
