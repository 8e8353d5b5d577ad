"""Supabase's REST API: nginx with its default limits, before PostgREST or @supabase/lite."""
import base64
import hmac
import json
import shutil

from .client import exchange, post_json
from .node_server import NodeServer
from .server import HOST, Server, free_port, program, wait_until

SECRET_KEY = "sb_secret_test_8c41d7"
PUBLISHABLE_KEY = "sb_publishable_test_2b96e0"
JWT_SECRET = "a-secret-for-tests-of-at-least-32-bytes"

ROLES = """
DO $$ BEGIN
    CREATE ROLE anon NOLOGIN;
    CREATE ROLE authenticated NOLOGIN;
    CREATE ROLE service_role NOLOGIN BYPASSRLS;
EXCEPTION WHEN duplicate_object THEN NULL;
END $$;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon, authenticated, service_role;
ALTER DEFAULT PRIVILEGES IN SCHEMA public
    GRANT ALL ON FUNCTIONS TO anon, authenticated, service_role;
"""


def jwt(role, **claims):
    """A legacy Supabase API key."""
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    parts = {"alg": "HS256", "typ": "JWT"}, {"role": role, "exp": 4102444800, **claims}
    signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encode(hmac.digest(JWT_SECRET.encode(), signed, "sha256"))).decode()


class Lite(NodeServer):
    prefix = "/rest/v1/"
    # It takes a JWT only as a bearer token, beside a key of the newer kind.
    key_header = "apikey"
    key_map = f"~^ey {PUBLISHABLE_KEY}; default $http_apikey;"

    def command(self):
        return [program("node"), "lite-server.mjs", self.port]

    def serve(self, url, max_rows, schemas):
        self.start()
        post_json(self.port, "/serve", {
            "url": url, "api": {"max_rows": max_rows, "schemas": schemas},
            "auth": {"enabled": True, "jwt_secret": JWT_SECRET, "secret_key": SECRET_KEY,
                     "publishable_key": PUBLISHABLE_KEY}})


class Postgrest(Server):
    prefix = "/"
    # It knows only JWTs, so the gateway exchanges the newer keys for them, as Supabase's does.
    key_header = "Authorization"
    key_map = (f'{SECRET_KEY} "Bearer {jwt("service_role")}"; '
               f'{PUBLISHABLE_KEY} "Bearer {jwt("anon")}"; default "Bearer $http_apikey";')

    def command(self):
        return [program("postgrest"), "postgrest.conf"]

    def serve(self, url, max_rows, schemas):
        self.stop()
        settings = {"db-uri": url, "db-schemas": ",".join(schemas), "db-anon-role": "anon",
                    "db-max-rows": max_rows, "jwt-secret": JWT_SECRET, "server-host": HOST,
                    "server-port": self.port}
        (self.folder / "postgrest.conf").write_text(
            "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items()))
        self.start()


class Gateway(Server):
    """nginx. `port` has the default limits; `roomy_port` takes long reply headers."""

    def __init__(self):
        super().__init__()
        self.backend = Postgrest() if shutil.which("postgrest") else Lite()
        self.roomy_port = free_port()
        self.folder.chmod(0o755)  # under root the workers run as nobody
        folders = "".join(f"{use}_temp_path {use};"
                          for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        location = f"""location /rest/v1/ {{
            proxy_set_header {self.backend.key_header} $key;
            proxy_pass http://{HOST}:{self.backend.port}{self.backend.prefix};
        }}"""
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; pid nginx.pid; events {{}}
            http {{
                access_log off; {folders}
                map $http_apikey $key {{ {self.backend.key_map} }}
                server {{ listen {HOST}:{self.port}; {location} }}
                server {{
                    listen {HOST}:{self.roomy_port}; {location}
                    proxy_buffer_size 32k; proxy_buffers 8 32k;
                }}
            }}""")

    def command(self):
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def __exit__(self, *details):
        super().__exit__(*details)
        self.backend.__exit__(*details)


class Supabase:
    """A fresh database with Supabase's roles and default grants, and its REST API."""

    def __init__(self, gateway, database):
        self.server = gateway
        self.database = database
        self.url = f"http://{HOST}:{gateway.port}/rest/v1"
        self.roomy_url = f"http://{HOST}:{gateway.roomy_port}/rest/v1"
        database.execute(ROLES)

    def serve(self, max_rows=1000, schemas=("public",)):
        """Serves the tables that exist now. Call it again after a change of schema."""
        self.server.backend.serve(self.database.url, max_rows, list(schemas))
        # The first request makes @supabase/lite read the schema and grant everything in public.
        wait_until(lambda: self.get("no_such_table")[0] == 404, "the REST API's schema")
        return self

    def with_profiles(self, ids, column_type="uuid", **options):
        """Creates and serves `profiles(id)`."""
        self.database.create("profiles", f"id {column_type} PRIMARY KEY", ids)
        return self.serve(**options)

    def get(self, path, key=SECRET_KEY):
        return exchange(self.server.port, "GET", f"/rest/v1/{path}", {"apikey": key})

    def truth(self, **settings):
        """The catalog's truth: `profiles.id` with the secret key, unless `rpc` is given."""
        source = {} if "rpc" in settings else {"table": "profiles", "column": "id"}
        return {"type": "postgrest", "url": self.url, "token": SECRET_KEY, **source, **settings}
