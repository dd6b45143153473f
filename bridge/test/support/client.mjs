// A client of the bridge. It uses node:http because fetch() does not let a caller set Host.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const HELLO = [{ role: "user", content: "Hello" }];

export function connect(file) {
  const announcement = JSON.parse(readFileSync(file, "utf8"));
  const { port, token } = announcement;

  /** Starts a request, and leaves its body to the caller. */
  const begin = (method, path, headers = { Authorization: `Bearer ${token}` }) =>
    request({ host: "127.0.0.1", port, method, path, headers, agent: false });

  /** Resolves when the response's headers arrive. */
  async function open(method, path, body, headers) {
    const sent = begin(method, path, headers).end(typeof body === "string" ? body : JSON.stringify(body));
    const [response] = await once(sent, "response");
    return response.setEncoding("utf8");
  }

  async function json(...args) {
    const response = await open(...args);
    return { status: response.statusCode, headers: response.headers, body: JSON.parse(await text(response)) };
  }

  async function chat(body) {
    const response = await open("POST", "/chat", body);
    const stream = await text(response);
    assert.equal(response.statusCode, 200, stream);
    return parseEvents(stream);
  }

  const running = async () => (await json("GET", "/health")).body.inFlightChat;
  return { announcement, begin, open, json, chat, running };
}

export function parseEvents(stream) {
  assert.match(stream, /^((data: |:).*\n\n)+$/);
  return stream.split("\n\n").filter((frame) => frame.startsWith("data: ")).map((frame) => JSON.parse(frame.slice(6)));
}

/** Resolves to the first truthy result of `probe`. */
export async function until(what, probe, seconds = 5) {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const result = await probe();
    if (result) return result;
    assert.ok(Date.now() < deadline, `Timed out waiting for ${what}.`);
    await sleep(20);
  }
}
