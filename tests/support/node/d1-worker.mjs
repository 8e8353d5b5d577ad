// The /query and /raw calls of Cloudflare's REST API. The SQL engine and its limits are the real
// ones; the envelope and error codes follow the API's description and users' reports.
const ROUTE = /^\/client\/v4\/accounts\/\w+\/d1\/database\/([-0-9a-f]{36})\/(query|raw)$/;

function failure(status, code, message) {
  const errors = [{ code, message }];
  return Response.json({ success: false, result: null, errors, messages: [] }, { status });
}

function wellFormed({ sql, params = [] }) {
  return typeof sql === "string" && params.every((value) => typeof value === "string");
}

// The public batch() turns rows into objects, which loses repeated and numeric column names.
function runAtomically(database, statements, route) {
  return database.alwaysPrimarySession._sendOrThrow(
    "/query",
    statements.map(({ sql }) => sql),
    statements.map(({ params = [] }) => params),
    route === "raw" ? "ROWS_AND_COLUMNS" : "ARRAY_OF_OBJECTS",
    { setAttribute() {} },
  );
}

export default {
  async fetch(request, env) {
    const body = await request.json().catch(() => ({}));
    if (request.headers.get("Authorization") !== `Bearer ${env.token}`) {
      return failure(401, 10000, "Authentication error");
    }
    const [, id, route] = ROUTE.exec(new URL(request.url).pathname) ?? [];
    if (!env[id]) {
      return failure(404, 7404, "The database could not be found");
    }
    const statements = body.batch ?? [body];
    if (!statements.every(wellFormed)) {
      return failure(400, 7400, "The request is malformed");
    }
    try {
      const result = await runAtomically(env[id], statements, route);
      return Response.json({ success: true, result, errors: [], messages: [] });
    } catch (error) {
      return failure(400, 7500, error.message.replace("D1_ERROR: ", ""));
    }
  },
};
