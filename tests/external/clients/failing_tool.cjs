// Calls a failing tool through the TypeScript SDK, which checks each result against the tool's output schema.

const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function main() {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
  await client.listTools();
  console.log(JSON.stringify(await client.callTool({ name: "test_error_handling", arguments: {} })));
  await client.close();
}

main();
