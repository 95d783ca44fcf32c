// Lands ../plan.toml through the official TypeScript client, and prints what each call gave.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const client = new Client({ name: "director", version: "1" });
await client.connect(new StdioClientTransport({ command: "dualloop", args: ["mcp"], env: process.env }));

async function call(name, args = {}) {
  const { isError, content } = await client.callTool({ name, arguments: args });
  console.log(`${name} ${isError ? "failed" : "gave"}: ${content[0].text}`);
  return content[0].text;
}

async function awaitEnd() {
  while (JSON.parse(await call("status", { wait: 30 })).state === "running");
}

console.log(`${(await client.listTools()).tools.length} tools`);
await call("check_plan", { plan: "missing.toml" });
await call("start_run", { plan: "../plan.toml" });
await awaitEnd();
await call("answer", { id: "a", text: "Blue" });
await call("resume");
await awaitEnd();
await call("show", { id: "a", diff: true });
await client.close();
