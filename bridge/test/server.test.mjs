import assert from "node:assert/strict";
import { connect } from "node:net";
import { test } from "node:test";
import { HELLO, until } from "./support/client.mjs";
import { start } from "./support/fixture.mjs";
import { vscode } from "./support/vscode.mjs";

const never = () => new Promise(() => {});
const slotsInUse = (bridge, count) => until(`${count} running chats`, async () => (await bridge.running()) === count);

test("/version and /health need no token", async (t) => {
  const bridge = await start(t);
  assert.deepEqual((await bridge.json("GET", "/version", undefined, {})).body, { version: "0.2.1" });
  assert.deepEqual((await bridge.json("GET", "/health", undefined, {})).body, { status: "ok", inFlightChat: 0, maxConcurrentChat: 4 });
});

test("/models lists the editor's models", async (t) => {
  const { body } = await (await start(t)).json("GET", "/models");
  assert.deepEqual(body, [{ id: "first", vendor: "test", family: "first", name: "first", version: "1", maxInputTokens: 128000 }]);
});

test("a missing or wrong token gets 401", async (t) => {
  const bridge = await start(t);
  const { token } = bridge.announcement;
  const wrong = ["", token, `Bearer ${token}0`, `Bearer ${"0".repeat(token.length)}`].map((Authorization) => ({ Authorization }));
  for (const headers of [{}, ...wrong]) {
    assert.equal((await bridge.json("GET", "/models", undefined, headers)).status, 401);
    assert.equal((await bridge.json("POST", "/chat", { messages: HELLO }, headers)).status, 401);
  }
  assert.equal(bridge.requests.length, 0);
});

test("an Origin or a foreign Host gets 403, even with the token", async (t) => {
  const bridge = await start(t);
  const Authorization = `Bearer ${bridge.announcement.token}`;
  const refused = [{ Origin: "http://localhost" }, { Origin: "null" }, { Origin: "" }, { Host: "example.test" }, { Host: "127.0.0.1.example.test" }];
  for (const headers of refused) {
    for (const path of ["/version", "/models"]) {
      assert.equal((await bridge.json("GET", path, undefined, { Authorization, ...headers })).status, 403, JSON.stringify(headers));
    }
  }
  assert.equal((await bridge.json("GET", "/models", undefined, { Authorization, Host: "localhost:1234" })).status, 200);
});

test("an unknown route gets 404", async (t) => {
  const { status, body } = await (await start(t)).json("GET", "/chat");
  assert.deepEqual([status, body], [404, { error: "There is no route GET /chat." }]);
});

test("a failure of the editor gets 500", async (t) => {
  const bridge = await start(t);
  t.mock.method(vscode.lm, "selectChatModels", () => Promise.reject(new Error("No service")));
  for (const request of [["GET", "/models"], ["POST", "/chat", { messages: HELLO }]]) {
    const { status, body } = await bridge.json(...request);
    assert.deepEqual([status, body], [500, { error: "No service" }]);
  }
  assert.equal(await bridge.running(), 0);
});

test("a malformed body gets 400, which names the fault", async (t) => {
  const bridge = await start(t);
  const parts = (role, part) => ({ messages: [{ role, content: [part] }] });
  const result = { type: "tool_result", callId: "c", content: "" };
  const call = { type: "tool_call", callId: "c", name: "f" };
  const cases = [
    ["", "The body"],
    ["{", "The body"],
    ["null", "The body"],
    [[], "The body"],
    [{}, "messages"],
    [{ messages: [] }, "messages"],
    [{ messages: [null] }, "messages[0]"],
    [{ messages: [{ role: "system", content: "" }] }, "messages[0].role"],
    [{ messages: [{ role: "user", content: 1 }] }, "messages[0].content"],
    [parts("user", { type: "text" }), "messages[0].content[0].value"],
    [parts("user", call), "messages[0].content[0].type"],
    [parts("assistant", result), "messages[0].content[0].type"],
    [parts("assistant", { ...call, input: "{}" }), "messages[0].content[0].input"],
    [parts("user", { ...result, image: { data: "not base64!" } }), "messages[0].content[0].image.data"],
    [{ messages: HELLO, id: 1 }, "id"],
    [{ messages: HELLO, tools: {} }, "tools"],
    [{ messages: HELLO, tools: [{}] }, "tools[0].name"],
  ];
  for (const [request, place] of cases) {
    const { status, body } = await bridge.json("POST", "/chat", request);
    assert.deepEqual([status, body.error.split(" must be ")[0]], [400, place]);
  }
  assert.deepEqual([await bridge.running(), bridge.requests.length], [0, 0]);
});

test("a body may have 20 MiB and no more", async (t) => {
  const bridge = await start(t);
  const body = JSON.stringify({ messages: HELLO }).padEnd(20 * 2 ** 20);
  assert.deepEqual((await bridge.chat(body)).at(-1), { type: "done" });
  assert.equal((await bridge.json("POST", "/chat", `${body} `)).status, 413);
  assert.equal(await bridge.running(), 0);
});

test("a fifth chat gets 429 until one hangs up, even if its model never returns", async (t) => {
  const bridge = await start(t, never);
  const open = () => bridge.open("POST", "/chat", { messages: HELLO });
  const [first] = await Promise.all([open(), open(), open(), open()]);
  const { status, headers } = await bridge.json("POST", "/chat", { messages: HELLO });
  assert.deepEqual([status, headers["retry-after"]], [429, "5"]);
  first.destroy();
  await slotsInUse(bridge, 3);
  assert.equal((await open()).statusCode, 200);
});

test("hanging up in the middle of a body frees the slot", async (t) => {
  const bridge = await start(t);
  const request = bridge.begin("POST", "/chat").on("error", () => {});
  request.write("{");
  await slotsInUse(bridge, 1);
  request.destroy();
  await slotsInUse(bridge, 0);
  assert.equal(bridge.requests.length, 0);
});

test("a pipelined chat takes no slot", async (t) => {
  const bridge = await start(t, never);
  const { port, token } = bridge.announcement;
  const body = JSON.stringify({ messages: HELLO });
  const request = `POST /chat HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  const socket = connect(port, "127.0.0.1");
  socket.write(request.repeat(3));
  await slotsInUse(bridge, 1);
  socket.destroy();
  await slotsInUse(bridge, 0);
  assert.equal(bridge.requests.length, 1);
});
