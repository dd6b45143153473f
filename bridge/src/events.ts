// The server-sent events of one chat.

import type { ServerResponse } from "node:http";

const HEARTBEAT_MS = 10_000;

export type Output =
  | { type: "text"; value: string }
  | { type: "tool_call"; callId: string; name: string; input: object };
export type Notice = { type: "notice"; kind: "no_images" };
export type Ending = { type: "done" } | { type: "error"; message: string; code?: string };

export class EventStream {
  hasOutput = false;
  private readonly heartbeat: NodeJS.Timeout;

  constructor(private readonly response: ServerResponse) {
    response.writeHead(200, { "Content-Type": "text/event-stream", "Cache-Control": "no-store" });
    response.flushHeaders();
    // The user may sit at the consent dialog for longer than the client tolerates silence.
    this.heartbeat = setInterval(() => response.write(": waiting\n\n"), HEARTBEAT_MS);
    response.once("close", () => clearInterval(this.heartbeat));
  }

  output(event: Output): void {
    // From here on silence means a stalled model, and the client should be able to notice that.
    clearInterval(this.heartbeat);
    this.hasOutput = true;
    this.response.write(frame(event));
  }

  notice(event: Notice): void {
    this.response.write(frame(event));
  }

  end(event: Ending): void {
    clearInterval(this.heartbeat);
    this.response.end(frame(event));
  }
}

function frame(event: Output | Notice | Ending): string {
  return `data: ${JSON.stringify(event)}\n\n`;
}
