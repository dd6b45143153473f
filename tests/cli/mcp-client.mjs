// The official SDK's client, driven by lines of JSON: `{"name", "arguments"}` calls a tool, and gives up
// after `timeout` milliseconds; `{}` lists the tools. Each gets a line in reply. Its arguments are the
// server's address, or the command that starts it.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1" });
let changes = 0;
client.setNotificationHandler(ToolListChangedNotificationSchema, () => changes++);
const [command, ...args] = process.argv.slice(2);
await client.connect(
  URL.canParse(command)
    ? new StreamableHTTPClientTransport(new URL(command))
    : new StdioClientTransport({ command, args }),
);

for await (const line of createInterface({ input: process.stdin })) {
  const { timeout, ...call } = JSON.parse(line);
  const start = process.hrtime.bigint();
  const request = call.name ? client.callTool(call, undefined, { timeout }) : client.listTools();
  const result = await request.catch((error) => ({ error: error.message }));
  console.log(JSON.stringify({ ...result, changes, seconds: Number(process.hrtime.bigint() - start) / 1e9 }));
}
await client.close();
