// Usage: d1-server.mjs PORT TOKEN FIRST COUNT. The data stays in ./data across restarts.
import { File } from "node:buffer";

globalThis.File ??= File; // Node 18, as in Debian 12
const { Miniflare } = await import("miniflare");

const [port, token, first, count] = process.argv.slice(2);
const ids = Array.from({ length: Number(count) },
  (_, number) => `00000000-0000-4000-8000-${String(Number(first) + number).padStart(12, "0")}`);

const miniflare = new Miniflare({
  host: "127.0.0.1",
  port: Number(port),
  cf: false, // otherwise it fetches a file from Cloudflare
  telemetry: { enabled: false },
  compatibilityDate: "2026-04-01",
  modules: true,
  scriptPath: "d1-worker.mjs",
  bindings: { token },
  d1Databases: ids,
  d1Persist: "data",
});
await miniflare.ready;
