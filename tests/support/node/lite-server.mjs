// Usage: lite-server.mjs PORT. Serves @supabase/lite for the database last named in POST /serve,
// which spares each test a process start. As a library it sends no telemetry.
import { File } from "node:buffer";
import { webcrypto } from "node:crypto";

// Node 18 has neither as a global.
globalThis.crypto ??= webcrypto;
globalThis.File ??= File;
const { serve } = await import("@hono/node-server");
const { App } = await import("@supabase/lite");
const { createPostgresConnection } = await import("@supabase/lite/postgres");

let connection;
let app;

function switchDatabase({ url, api, auth }) {
  // Not awaited: closing never ends if the last test's database was dropped during a query.
  connection?.close().catch(console.error);
  connection = createPostgresConnection({ url });
  app = new App({ connection, api, auth, options: { server: { admin: false } } });
  return Response.json({});
}

serve({
  hostname: "127.0.0.1",
  port: Number(process.argv[2]),
  fetch: async (request) => new URL(request.url).pathname === "/serve"
    ? switchDatabase(await request.json())
    : app.fetch(request),
});
