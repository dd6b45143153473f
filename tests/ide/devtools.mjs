// node devtools.mjs PORT: evaluates each line of its input, a JSON string of JavaScript, in RStudio's
// main page, and prints the value as a line of JSON.
import process from "node:process";
import { createInterface } from "node:readline";

const { fetch, WebSocket, AbortSignal } = globalThis;

async function evaluate(expression) {
  // A dialog of the system's freezes the debugger.
  const signal = AbortSignal.timeout(5000);
  const pages = await (await fetch(`http://127.0.0.1:${process.argv[2]}/json`, { signal })).json();
  const page = pages.find(({ type, url }) => type === "page" && /^http:\/\/[^/]+\/(\?|$)/.test(url));
  const socket = new WebSocket(page.webSocketDebuggerUrl);
  const params = { expression, returnByValue: true, awaitPromise: true };
  try {
    return await new Promise((resolve, reject) => {
      socket.onopen = () => socket.send(JSON.stringify({ id: 1, method: "Runtime.evaluate", params }));
      socket.onmessage = ({ data }) => resolve(JSON.parse(data).result?.result?.value);
      socket.onerror = signal.onabort = reject;
    });
  } finally {
    socket.close();
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const value = await evaluate(JSON.parse(line)).catch(() => null);
  process.stdout.write(`${JSON.stringify(value ?? null)}\n`);
}
