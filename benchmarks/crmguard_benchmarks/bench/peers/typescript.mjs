// The official TypeScript SDK, on defaults.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { z } from "zod";

const headers = { Authorization: `Bearer ${process.env.CRM_TOKEN}` };
const inputSchema = z.object({ deal_id: z.number().int() });
const fromCrm = (suffix) => async ({ deal_id }) => {
  const record = await (await fetch(`${process.env.CRM_URL}/deals/${deal_id}${suffix}`, { headers })).json();
  return { content: [{ type: "text", text: JSON.stringify(record) }], structuredContent: record };
};

const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "crm", version: "1" });
  server.registerTool("deal_get", { inputSchema }, fromCrm(""));
  server.registerTool("deal_notes_list", { inputSchema }, fromCrm("/notes"));
  return server;
});
createServer(toNodeHandler(handler)).listen(Number(process.argv[2]), "127.0.0.1");
