import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { connect } from "./support/client.mjs";
import { extension, isolate } from "./support/fixture.mjs";
import { editor } from "./support/vscode.mjs";

const NAME = `${process.pid}.json`;
const mode = (path) => statSync(path).mode & 0o777;
const activate = async () => (await extension.activate()).variables.HAL_BRIDGE_FILE;

test("the file describes the window, and terminals get only its path", async (t) => {
  const folder = join(isolate(t), "hal-bridge");
  const file = join(folder, NAME);
  assert.deepEqual(await extension.activate(), { variables: { HAL_BRIDGE_FILE: file }, persistent: false });
  const { port, token, started, ...rest } = connect(file).announcement;
  assert.deepEqual(rest, { pid: process.pid, version: "0.2.1", workspaces: [] });
  assert.ok(Number.isInteger(port));
  assert.match(token, /^[0-9a-f]{64}$/);
  assert.equal(new Date(started).toISOString(), started);
  assert.deepEqual([mode(folder), mode(file)], [0o700, 0o600]);
});

test("without XDG_RUNTIME_DIR the file is under ~/.cache", async (t) => {
  const home = isolate(t);
  delete process.env.XDG_RUNTIME_DIR;
  assert.equal(await activate(), join(home, ".cache", "hal-bridge", NAME));
});

test("the file follows the workspace folders", async (t) => {
  isolate(t);
  const file = await activate();
  const before = connect(file).announcement;
  editor.setFolders([{ scheme: "file", fsPath: "/project" }, { scheme: "virtual", fsPath: "/elsewhere" }]);
  assert.deepEqual(connect(file).announcement, { ...before, workspaces: ["/project"] });
  assert.equal(mode(file), 0o600);
});

test("activation removes the files of dead processes, and tightens what exists", async (t) => {
  const folder = join(isolate(t), "hal-bridge");
  mkdirSync(folder);
  chmodSync(folder, 0o755);
  const dead = spawnSync(process.execPath, ["--version"]).pid;
  const kept = [NAME, `${process.ppid}.json`, "port.json"];
  for (const name of [...kept, `${dead}.json`, `${dead}.tmp`, `${process.pid}.tmp`]) writeFileSync(join(folder, name), "{}");
  const file = await activate();
  assert.deepEqual(readdirSync(folder).sort(), kept.sort());
  assert.deepEqual([mode(folder), mode(file)], [0o700, 0o600]);
});

test("deactivation removes the file for good, and the next start has a new token", async (t) => {
  const folder = join(isolate(t), "hal-bridge");
  const { token } = connect(await activate()).announcement;
  extension.deactivate();
  editor.setFolders([]);
  assert.deepEqual(readdirSync(folder), []);
  assert.notEqual(connect(await activate()).announcement.token, token);
});

test("activation fails if the file cannot be written", async (t) => {
  writeFileSync(join(isolate(t), "hal-bridge"), "in the way");
  await assert.rejects(activate(), { code: "EEXIST" });
});
