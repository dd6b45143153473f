// The HTTP server and its routes.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { chat } from "./chat";
import { readBody, requireLocalProgram, requireToken } from "./guards";
import { listModels } from "./models";
import { messageOf, Refusal } from "./refusal";
import { parseChatRequest } from "./request";

const MAX_CHATS = 4;

export interface Server {
  port: number;
  token: string;
  dispose(): void;
}

export async function startServer(version: string): Promise<Server> {
  const token = randomBytes(32).toString("hex");
  let chats = 0;

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    requireLocalProgram(request);
    const target = `${request.method} ${request.url?.split("?")[0]}`;
    switch (target) {
      case "GET /version":
        return sendJson(response, 200, { version });
      case "GET /health":
        return sendJson(response, 200, { status: "ok", inFlightChat: chats, maxConcurrentChat: MAX_CHATS });
      case "GET /models":
        requireToken(request, token);
        return sendJson(response, 200, await listModels());
      case "POST /chat":
        requireToken(request, token);
        takeSlot(response);
        return chat(parseChatRequest(await readBody(request)), response);
      default:
        throw new Refusal(404, `There is no route ${target}.`);
    }
  }

  /** The slot lasts as long as the response, so a model that ignores cancellation cannot keep it. */
  function takeSlot(response: ServerResponse): void {
    // A response that waits behind another has no socket yet, and might never report its closing.
    if (!response.socket) throw new Refusal(400, "A chat cannot be pipelined behind another request.");
    if (chats >= MAX_CHATS) throw new Refusal(429, `${MAX_CHATS} chats are already running.`, { "Retry-After": "5" });
    chats++;
    response.once("close", () => chats--);
  }

  // Closing an idle connection would race with the client's next request, which follows a tool of any duration.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    route(request, response).catch((error: unknown) => refuse(response, error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    token,
    dispose: () => server.close().closeAllConnections(),
  };
}

function refuse(response: ServerResponse, error: unknown): void {
  const { status, message, headers } = error instanceof Refusal ? error : new Refusal(500, messageOf(error));
  if (response.headersSent) response.destroy();
  else sendJson(response, status, { error: message }, headers);
}

function sendJson(response: ServerResponse, status: number, body: object, headers: Record<string, string> = {}): void {
  const text = JSON.stringify(body);
  response.writeHead(status, { ...headers, "Content-Type": "application/json", "Content-Length": Buffer.byteLength(text) });
  response.end(text);
}
