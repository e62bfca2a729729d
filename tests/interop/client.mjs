// One tool call from a TypeScript client. The job is JSON in the first argument; the result is JSON on stdout.
const job = JSON.parse(process.argv[2]);
const me = { name: "interop", version: "1" };
const from = async (...paths) => Object.assign({}, ...(await Promise.all(paths.map((path) => import(path)))));
const sdk = job.client === "sdk1"
  ? await from(...["index", "stdio", "streamableHttp"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`))
  : await from("@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio");

const client = new sdk.Client(me, job.client === "modern" ? { versionNegotiation: { mode: "auto" } } : {});
const transport = job.command
  ? new sdk.StdioClientTransport(job)
  : new sdk.StreamableHTTPClientTransport(new URL(job.url), {
      requestInit: { headers: { Authorization: `Bearer ${job.token}` } },
    });
await client.connect(transport);
await client.listTools(); // so that the client checks each result against the tool's output schema
console.log(JSON.stringify(await client.callTool({ name: job.tool, arguments: job.arguments })));
await client.close();
