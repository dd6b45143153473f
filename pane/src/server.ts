// Talks to hal. Every address is relative, so the page works under any path of a proxy.

import { complain } from "./dom.js";
import type { Command, Update } from "./types.js";

export type Connection = "open" | "lost" | "refused";

class Refusal extends Error {
  constructor(readonly status: number) {
    super(`HTTP ${status}`);
  }
}

async function request(path: string, body?: BodyInit): Promise<Response> {
  const headers = { "X-Hal-Token": /^#([\w-]*)/.exec(location.hash)?.[1] ?? "" };
  const response = await fetch(path, { method: body === undefined ? "GET" : "POST", headers, body });
  if (!response.ok) {
    throw new Refusal(response.status);
  }
  return response;
}

/** Resolves to whether hal took the command. */
export async function send(command: Command): Promise<boolean> {
  try {
    await request("command", JSON.stringify(command));
    return true;
  } catch (error) {
    complain(`That did not reach R (${(error as Error).message}).`);
    return false;
  }
}

/** A handler that sends this command. */
export function sends(command: Command): () => void {
  return () => void send(command);
}

/** Resolves to the name that a prompt can attach the file by. */
export async function upload(file: File): Promise<string> {
  return (await request(`upload/${encodeURIComponent(file.name)}`, file)).text();
}

export async function blob(number: number): Promise<Blob> {
  return (await request(`blob/${number}`)).blob();
}

/** Passes on each update, for as long as the page is open. */
export async function follow(show: (update: Update) => void, report: (connection: Connection) => void): Promise<never> {
  const pause = (milliseconds: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, milliseconds));
  let [version, failures] = [0, 0];
  for (;;) {
    let update: Update;
    try {
      update = (await (await request(`changes/${version}`)).json()) as Update;
    } catch (error) {
      report(error instanceof Refusal && [401, 403].includes(error.status) ? "refused" : "lost");
      // Asking for everything gets an answer at once, where asking for news would wait.
      version = 0;
      await pause(Math.min(250 * 2 ** failures++, 15_000));
      continue;
    }
    const start = performance.now();
    [version, failures] = [update.version, 0];
    report("open");
    show(update);
    // A model can stream faster than anyone reads, so this leaves time for the user's own input.
    await pause(Math.min(4 + 2 * (performance.now() - start), 100));
  }
}
