// The body of POST /chat: its types, and the check that turns untrusted JSON into them.

import { Refusal } from "./refusal";

export interface Image {
  mimeType: string;
  data: Uint8Array;
}

export type Part =
  | { type: "text"; value: string }
  | { type: "image"; image: Image }
  | { type: "tool_call"; callId: string; name: string; input: object }
  | { type: "tool_result"; callId: string; content: string; image?: Image };

export interface Message {
  role: "user" | "assistant";
  parts: Part[];
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: object;
}

export interface Selector {
  id?: string;
  vendor?: string;
  family?: string;
}

export interface ChatRequest {
  selector: Selector;
  messages: Message[];
  tools: Tool[];
}

/** `at` is the value's place in the body, for the error message. */
type Reader<T> = (value: unknown, at: string) => T;

export function parseChatRequest(text: string): ChatRequest {
  const body = object(json(text), "The body");
  const selector: Selector = {};
  for (const key of ["id", "vendor", "family"] as const) {
    const value = optional(string, body[key], key);
    if (value) selector[key] = value;
  }
  const messages = array(message, body.messages, "messages");
  if (messages.length === 0) malformed("messages", "an array with at least one message");
  return { selector, messages, tools: array(tool, body.tools ?? [], "tools") };
}

function message(value: unknown, at: string): Message {
  const { role, content } = object(value, at);
  if (role !== "user" && role !== "assistant") malformed(`${at}.role`, '"user" or "assistant"');
  if (typeof content === "string") return { role, parts: [{ type: "text", value: content }] };
  if (!Array.isArray(content)) malformed(`${at}.content`, "a string or an array of parts");
  return { role, parts: array((item, place) => part(role, item, place), content, `${at}.content`) };
}

function part(role: Message["role"], value: unknown, at: string): Part {
  const fields = object(value, at);
  const { type } = fields;
  const text = (key: string): string => string(fields[key], `${at}.${key}`);
  if (type === "text") return { type, value: text("value") };
  if (type === "image" && role === "user") return { type, image: image(fields, at) };
  if (type === "tool_call" && role === "assistant") {
    return { type, callId: text("callId"), name: text("name"), input: object(fields.input ?? {}, `${at}.input`) };
  }
  if (type === "tool_result" && role === "user") {
    const picture = optional(image, fields.image, `${at}.image`);
    return { type, callId: text("callId"), content: text("content"), image: picture };
  }
  malformed(`${at}.type`, `"text"${role === "user" ? ', "image" or "tool_result"' : ' or "tool_call"'} for the role ${role}`);
}

function image(value: unknown, at: string): Image {
  const fields = object(value, at);
  const data = string(fields.data, `${at}.data`);
  // Buffer.from() skips what is not base64, and would pass on a corrupt image. Some encoders wrap lines.
  if (!data || /[^A-Za-z0-9+/=\r\n]/.test(data)) malformed(`${at}.data`, "base64");
  return { mimeType: string(fields.mimeType ?? "image/png", `${at}.mimeType`), data: Buffer.from(data, "base64") };
}

function tool(value: unknown, at: string): Tool {
  const fields = object(value, at);
  return {
    name: string(fields.name, `${at}.name`),
    description: string(fields.description ?? "", `${at}.description`),
    inputSchema: object(fields.parameters ?? { type: "object", properties: {} }, `${at}.parameters`),
  };
}

function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    malformed("The body", "JSON");
  }
}

function object(value: unknown, at: string): Record<string, unknown> {
  if (typeof value !== "object" || value === null || Array.isArray(value)) malformed(at, "an object");
  return value as Record<string, unknown>;
}

function string(value: unknown, at: string): string {
  if (typeof value !== "string") malformed(at, "a string");
  return value;
}

function array<T>(read: Reader<T>, value: unknown, at: string): T[] {
  if (!Array.isArray(value)) malformed(at, "an array");
  return value.map((item, index) => read(item, `${at}[${index}]`));
}

function optional<T>(read: Reader<T>, value: unknown, at: string): T | undefined {
  return value === undefined || value === null ? undefined : read(value, at);
}

function malformed(at: string, expected: string): never {
  throw new Refusal(400, `${at} must be ${expected}.`);
}
