// The committed .vsix in a real editor: `node test/editor.mjs [-- COMMAND...]`.
// Needs code-server and chromium on PATH, and the scripted model's path in HAL_SCRIPTED_MODEL.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { VSIX } from "../scripts/contents.mjs";
import { buildVsix } from "../scripts/vsix.mjs";
import { connect, HELLO, until } from "./support/client.mjs";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const TOOL = { name: "eval_r", description: "Runs R code.", parameters: { type: "object", properties: { code: { type: "string" } } } };
const DONE = { type: "done" };

// One reply for each request of checkChats(), in order; the last two are for COMMAND.
const SCRIPT = [
  { text: "Hello. ", repeats: 3 },
  { calls: [{ name: "eval_r", args: { code: "plot(1)" } }] },
  { text: "One point." },
  { status: 400 },
  { text: "No picture." },
  { status: 429 },
  { text: "Half", error: "Lost" },
  { text: "Endless", then: "hang" },
  { text: "Back." },
  { calls: [{ name: "eval_r", args: { code: "6 * 7" } }] },
  { text: "It is 42." },
];

const [separator, ...command] = process.argv.slice(2);
assert.ok(separator === undefined || separator === "--", "usage: node test/editor.mjs [-- COMMAND...]");
assert.ok(process.env.HAL_SCRIPTED_MODEL, "HAL_SCRIPTED_MODEL must hold the path of the scripted model.");
const [codeServer, browserPath] = ["code-server", "chromium"].map((name) => {
  const path = process.env.PATH.split(":").map((folder) => join(folder, name)).find(existsSync);
  assert.ok(path, `${name} must be on PATH.`);
  return path;
});

const root = realpathSync(mkdtempSync(join(tmpdir(), "hal-editor-")));
const at = (...names) => join(root, ...names);
const read = (...names) => (existsSync(at(...names)) ? readFileSync(at(...names), "utf8") : "");
const env = {
  // code-server runs the first `node` on PATH, and no extension starts under one older than its own.
  PATH: `${dirname(codeServer)}:${process.env.PATH}`,
  HOME: at("home"),
  TMPDIR: at("tmp"),
  XDG_RUNTIME_DIR: at("run"),
  // The editor offers a shell to whoever can reach its port.
  PASSWORD: randomUUID(),
  // With no gallery, it has no marketplace to call.
  EXTENSIONS_GALLERY: "{}",
  HAL_TEST_REPORTS: at("reports"),
};
const editorFolders = ["--user-data-dir", at("data"), "--extensions-dir", at("extensions")];
const passed = (what) => console.log(`ok - ${what}`);
const cleanups = [];
const editorLog = [];

function prepareEditor() {
  for (const folder of ["home", "tmp", "run", "reports", "project", "data/User"]) mkdirSync(at(folder), { recursive: true });
  const settings = { "extensions.autoCheckUpdates": false, "extensions.autoUpdate": false, "workbench.startupEditor": "none" };
  writeFileSync(at("data/User/settings.json"), JSON.stringify(settings));
  const source = (path) => readFileSync(join(import.meta.dirname, path), "utf8");
  const files = Object.fromEntries(["provider/extension.cjs", "support/forward.cjs"].map((path) => [path, source(path)]));
  writeFileSync(at("provider.vsix"), buildVsix(JSON.parse(source("provider/package.json")), files));
  const installs = [VSIX, at("provider.vsix")].flatMap((path) => ["--install-extension", path]);
  execFileSync(codeServer, [...editorFolders, ...installs], { env, stdio: "inherit" });
}

async function startModel() {
  writeFileSync(at("script.json"), JSON.stringify(SCRIPT));
  const model = spawn(process.env.HAL_SCRIPTED_MODEL, [at("script.json"), at("model.log")], { stdio: ["pipe", "pipe", "inherit"] });
  cleanups.push(() => model.stdin.end());
  await once(model, "spawn");
  const [port] = await once(createInterface(model.stdout), "line");
  return `http://127.0.0.1:${port}/v1`;
}

async function startEditor(modelUrl) {
  const flags = ["--enable-proposed-api=hal.test-provider", "--auth=password", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check", "--disable-proxy", "--disable-workspace-trust"];
  // A process group of its own, so that its extension host and terminals end with it.
  const editor = spawn(codeServer, [...editorFolders, ...flags], { env: { ...env, HAL_TEST_MODEL_URL: modelUrl }, detached: true });
  for (const stream of [editor.stdout, editor.stderr]) stream.on("data", (text) => editorLog.push(text));
  const closed = once(editor, "close");
  cleanups.push(async () => {
    if (editor.exitCode === null) process.kill(-editor.pid, "SIGKILL");
    await closed;
  });
  return until("code-server to listen", () => /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec(editorLog.join(""))?.[1], 60);
}

async function openWindow(url) {
  const args = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath: browserPath, args, env });
  cleanups.push(() => browser.close());
  const page = await browser.newPage();
  // The extension host's failures show only in the page's console.
  page.on("console", (message) => message.text().includes(" ERR ") && editorLog.push(`${message.text()}\n`));
  await page.route((target) => target.origin !== url, (route) => route.abort());
  await page.request.post(`${url}/login`, { form: { password: env.PASSWORD }, maxRedirects: 0 });
  await page.goto(`${url}/?folder=${at("project")}`, { timeout: 120_000 });
  return page;
}

async function checkDiscovery() {
  const folder = at("run", "hal-bridge");
  const name = await until("the discovery file", () => existsSync(folder) && readdirSync(folder).find((one) => one.endsWith(".json")), 60);
  const file = join(folder, name);
  const { pid, workspaces } = connect(file).announcement;
  assert.equal(name, `${pid}.json`);
  assert.deepEqual(workspaces, [at("project")]);
  assert.deepEqual([dirname(file), file].map((path) => statSync(path).mode & 0o777), [0o700, 0o600]);
  passed("the discovery file is private, and names the workspace");

  assert.equal(await until("the terminal", () => read("reports", "terminal"), 60), `${file}\n`);
  passed("a terminal has HAL_BRIDGE_FILE");
  return file;
}

async function checkChats(bridge, page) {
  const requests = () => read("model.log").trim().split("\n").map((line) => JSON.parse(line).body);
  const textOf = (events) => events.filter(({ type }) => type === "text").map(({ value }) => value).join("");
  const chat = (messages) => bridge.chat({ id: "scripted", messages, tools: [TOOL] });

  const model = await until("the model", async () => (await bridge.json("GET", "/models")).body.find(({ vendor }) => vendor === "test"), 60);
  assert.deepEqual(model, { id: "scripted", vendor: "test", family: "scripted", name: "scripted", version: "1", maxInputTokens: 128000 });
  passed("/models lists the provider's model");

  // The click never settles in an editor that shows no dialog, and fails when the page closes.
  const allow = page.getByRole("dialog").getByRole("button", { name: "Allow" });
  allow.click({ timeout: 0 }).then(() => console.log("# accepted the consent dialog"), () => {});
  const greeting = await chat(HELLO);
  assert.deepEqual([textOf(greeting), greeting.at(-1)], ["Hello. Hello. Hello. ", DONE]);
  passed("a reply is streamed");

  const [call, ...rest] = await chat(HELLO);
  assert.deepEqual([call, ...rest], [{ type: "tool_call", callId: "call_1_0", name: "eval_r", input: { code: "plot(1)" } }, DONE]);
  assert.deepEqual(requests().at(-1).tools, [{ type: "function", function: TOOL }]);
  const result = { type: "tool_result", callId: call.callId, content: "Drawn.", image: { data: PNG } };
  const history = [...HELLO, { role: "assistant", content: [call] }, { role: "user", content: [result] }];
  assert.equal(textOf(await chat(history)), "One point.");
  assert.deepEqual(requests().at(-1).messages.slice(1), [
    { role: "assistant", content: null, tool_calls: [{ id: call.callId, type: "function", function: { name: "eval_r", arguments: '{"code":"plot(1)"}' } }] },
    { role: "tool", tool_call_id: call.callId, content: "Drawn." },
    { role: "user", content: [{ type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } }] },
  ]);
  passed("a tool call and its result with an image make the round trip");

  assert.deepEqual(await chat(history), [{ type: "notice", kind: "no_images" }, { type: "text", value: "No picture." }, DONE]);
  assert.match(requests().at(-1).messages.at(-1).content, /cannot see the plot/);
  passed("a refused image is replaced by text");

  assert.deepEqual(await chat(history), [{ type: "error", message: "scripted failure", code: "Blocked" }]);
  // The editor may drop text that an error follows at once.
  assert.deepEqual((await chat(HELLO)).at(-1), { type: "error", message: "Lost" });
  passed("errors keep their code and message");

  const endless = await bridge.open("POST", "/chat", { messages: HELLO });
  await once(endless, "data");
  assert.equal(await bridge.running(), 1);
  endless.destroy();
  // The provider's token is no evidence: VS Code 1.114 stops passing cancellation on once a reply has begun.
  await until("the chat to end", async () => (await bridge.running()) === 0);
  assert.deepEqual(await chat(HELLO), [{ type: "text", value: "Back." }, DONE]);
  passed("closing the connection ends the chat, and the next one works");
}

async function runCommand(file) {
  const variables = { ...process.env, HAL_BRIDGE_FILE: file, XDG_RUNTIME_DIR: env.XDG_RUNTIME_DIR };
  const child = spawn(command[0], command.slice(1), { env: variables, stdio: "inherit" });
  cleanups.push(() => child.kill());
  const [status, signal] = await once(child, "exit");
  assert.equal(signal ?? status, 0, `${command[0]} failed.`);
  passed(command[0]);
}

async function main() {
  prepareEditor();
  const page = await openWindow(await startEditor(await startModel()));
  const file = await checkDiscovery();
  await checkChats(connect(file), page);
  if (command.length) await runCommand(file);
}

// A hang or a signal must still reach the cleanups, or the detached editor would outlive the test.
const stopped = Promise.race([
  once(AbortSignal.timeout(480_000), "abort").then(() => "timed out"),
  ...["SIGINT", "SIGTERM"].map((signal) => once(process, signal).then(() => `got ${signal}`)),
]).then((why) => assert.fail(`The test ${why}.`));

try {
  await Promise.race([main(), stopped]);
} catch (error) {
  console.error(editorLog.join(""));
  console.error(error);
  process.exitCode = 1;
}
for (const cleanup of cleanups.reverse()) await cleanup();
rmSync(root, { recursive: true, force: true, maxRetries: 5 });
process.exit();
