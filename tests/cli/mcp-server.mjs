// An MCP server with the habits that the reference server lacks: it lists one tool a page, grows, and dies.
import { writeFileSync } from "node:fs";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "awkward", version: "1" }, { capabilities: { tools: { listChanged: true } } });
const text = (words) => ({ content: [{ type: "text", text: words }] });

const tools = {
  repeat: (args) => text(JSON.stringify(args)),
  pid: () => text(String(process.pid)),
  photo: () => ({ content: [{ type: "image", mimeType: "image/jpeg", data: "/9j/4AAQ" }] }),
  refuse: () => {
    throw new Error("not today");
  },
  grow: async () => {
    tools.grown = () => text("new");
    await server.sendToolListChanged();
    return text("grew");
  },
  hang: (args, { signal }) =>
    new Promise(() => signal.addEventListener("abort", () => writeFileSync("cancelled.txt", ""))),
  die: () => {
    process.stderr.write("out of cheese\n");
    process.exit(3);
  },
};

server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const names = Object.keys(tools);
  const page = Number(params?.cursor ?? 0);
  return {
    tools: [{ name: names[page], inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }],
    nextCursor: page + 1 < names.length ? String(page + 1) : undefined,
  };
});
server.setRequestHandler(CallToolRequestSchema, ({ params }, extra) => tools[params.name](params.arguments, extra));

console.log("A banner that is not JSON");
await server.connect(new StdioServerTransport());
