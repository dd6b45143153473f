import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { connect, HELLO, until } from "./support/client.mjs";
import { isolate } from "./support/fixture.mjs";

const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const delta = (fields, reason) => event({ choices: [{ delta: fields, finish_reason: reason }] });

test("serve.mjs forwards to a model, and ends with its standard input", async (t) => {
  const folder = isolate(t);
  const requests = [];
  let aborted = false;
  const piece = (fields) => delta({ tool_calls: [{ index: 0, ...fields }] });
  const call = piece({ id: "c", function: { name: "f", arguments: '{"x"' } }) + piece({ function: { arguments: ":1}" } });
  const replies = [
    (response) => response.end(delta({ content: "Hi" }) + call + delta({}, "tool_calls")),
    (response) => response.writeHead(429).end('{"error":{"message":"Slow down"}}'),
    (response) => response.end(event({ error: { message: "Overloaded" } })),
    (response) => response.on("close", () => (aborted = true)).write(delta({ content: "Endless" })),
  ];
  const model = createServer(async (request, response) => {
    requests.push({ path: request.url, body: await json(request) });
    replies.shift()(response);
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  t.after(() => model.close().closeAllConnections());

  const url = `http://127.0.0.1:${model.address().port}/v1`;
  const child = spawn(process.execPath, [join(import.meta.dirname, "serve.mjs"), url], { stdio: ["pipe", "pipe", "inherit"] });
  t.after(() => child.kill());
  const [file] = await once(createInterface(child.stdout), "line");
  assert.equal(file, join(folder, "hal-bridge", `${child.pid}.json`));
  const bridge = connect(file);

  assert.deepEqual(await bridge.chat({ id: "other", messages: HELLO }), [
    { type: "text", value: "Hi" },
    { type: "tool_call", callId: "c", name: "f", input: { x: 1 } },
    { type: "done" },
  ]);
  assert.deepEqual(requests, [{ path: "/v1/chat/completions", body: { model: "other", stream: true, messages: HELLO } }]);
  assert.deepEqual(await bridge.chat({ messages: HELLO }), [{ type: "error", message: "Slow down", code: "Blocked" }]);
  assert.deepEqual(await bridge.chat({ messages: HELLO }), [{ type: "error", message: "Overloaded" }]);

  const endless = await bridge.open("POST", "/chat", { messages: HELLO });
  await once(endless, "data");
  endless.destroy();
  await until("the model's connection to close", () => aborted);

  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  assert.equal(existsSync(file), false);
});
