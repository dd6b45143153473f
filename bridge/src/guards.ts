// Who may call, and with how much.

import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { Refusal } from "./refusal";

const MAX_BODY_MIB = 20;
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/** A web page can reach loopback too: it shows by its Origin or, after DNS rebinding, by its Host. */
export function requireLocalProgram({ headers }: IncomingMessage): void {
  if (headers.origin !== undefined) throw new Refusal(403, "Requests with an Origin header are refused.");
  if (!LOOPBACK_HOST.test(headers.host ?? "")) throw new Refusal(403, "The Host header must name loopback.");
}

export function requireToken({ headers }: IncomingMessage, token: string): void {
  // Digests have the equal lengths that timingSafeEqual() needs.
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  if (!timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`))) {
    throw new Refusal(401, "The bearer token is missing or wrong.", { "WWW-Authenticate": "Bearer" });
  }
}

export async function readBody(request: IncomingMessage): Promise<string> {
  const limit = MAX_BODY_MIB * 2 ** 20;
  const chunks: Buffer[] = [];
  let size = 0;
  // The excess is read and dropped: a client that is cut off while it writes never sees the status.
  for await (const chunk of request as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size <= limit) chunks.push(chunk);
  }
  if (size > limit) throw new Refusal(413, `The body is larger than ${MAX_BODY_MIB} MiB.`);
  return Buffer.concat(chunks).toString("utf8");
}
