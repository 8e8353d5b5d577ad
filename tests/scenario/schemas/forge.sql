-- A forge. No foreign key leads to users, and -1 is the ghost who stands in for former ones.
CREATE TABLE users (id integer PRIMARY KEY, name text NOT NULL, invited_by integer);
CREATE TABLE email_addresses (id integer PRIMARY KEY, uid integer NOT NULL, email text);
CREATE TABLE public_keys (id integer PRIMARY KEY, owner_id integer NOT NULL, content text);
CREATE TABLE access_tokens (id integer PRIMARY KEY, user_id integer NOT NULL, token_hash text);
CREATE TABLE token_scopes (
    id integer PRIMARY KEY,
    token_id integer NOT NULL REFERENCES access_tokens (id) ON DELETE CASCADE,
    scope text
);
CREATE TABLE two_factors (id integer PRIMARY KEY, user_id integer NOT NULL, secret text);
CREATE TABLE recovery_codes (id integer PRIMARY KEY, two_factor_id integer NOT NULL, code text);
CREATE TABLE preferences (id integer PRIMARY KEY, user_id integer NOT NULL, theme text);
CREATE TABLE follows (
    id integer PRIMARY KEY,
    follower_id integer NOT NULL,
    followee_id integer NOT NULL
);
CREATE TABLE blocks (
    id integer PRIMARY KEY,
    blocker_id integer NOT NULL,
    blocked_id integer NOT NULL
);
CREATE TABLE sessions (id integer PRIMARY KEY, user_id integer NOT NULL, created_unix integer);
CREATE TABLE login_attempts (id integer PRIMARY KEY, who integer, address text);
CREATE TABLE organizations (id integer PRIMARY KEY, name text);
CREATE TABLE teams (
    id integer PRIMARY KEY,
    organization_id integer NOT NULL REFERENCES organizations (id),
    num_members integer
);
CREATE TABLE team_members (
    id integer PRIMARY KEY,
    team_id integer NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
    user_id integer NOT NULL
);
CREATE TABLE repositories (
    id integer PRIMARY KEY,
    owner_id integer NOT NULL,
    owner_type text NOT NULL,
    num_stars integer
);
CREATE TABLE stars (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    user_id integer NOT NULL
);
CREATE TABLE watches (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    user_id integer NOT NULL
);
CREATE TABLE collaborators (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id),
    user_id integer NOT NULL,
    mode integer
);
CREATE TABLE branches (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id) ON DELETE CASCADE,
    name text
);
CREATE TABLE protected_branches (
    id integer PRIMARY KEY,
    branch_id integer NOT NULL REFERENCES branches (id) ON DELETE CASCADE
);
CREATE TABLE labels (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id),
    name text
);
CREATE TABLE milestones (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id),
    name text
);
CREATE TABLE issues (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id),
    poster_id integer NOT NULL,
    closed_by integer,
    title text
);
CREATE TABLE issue_labels (
    id integer PRIMARY KEY,
    issue_id integer NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    label_id integer NOT NULL REFERENCES labels (id) ON DELETE CASCADE
);
CREATE TABLE issue_assignees (
    id integer PRIMARY KEY,
    issue_id integer NOT NULL REFERENCES issues (id) ON DELETE CASCADE,
    assignee_id integer NOT NULL
);
CREATE TABLE comments (
    id integer PRIMARY KEY,
    issue_id integer NOT NULL REFERENCES issues (id),
    poster_id integer NOT NULL,
    parent_id integer REFERENCES comments (id),
    body text
);
CREATE TABLE comment_edits (
    id integer PRIMARY KEY,
    comment_id integer NOT NULL REFERENCES comments (id) ON DELETE CASCADE,
    body text
);
CREATE TABLE reactions (
    id integer PRIMARY KEY,
    comment_id integer NOT NULL REFERENCES comments (id) ON DELETE CASCADE,
    user_id integer NOT NULL
);
CREATE TABLE attachments (id integer PRIMARY KEY, uploader_id integer NOT NULL, size integer);
CREATE TABLE thumbnails (
    id integer PRIMARY KEY,
    attachment_id integer NOT NULL REFERENCES attachments (id),
    width integer
);
CREATE TABLE pull_requests (
    id integer PRIMARY KEY,
    issue_id integer NOT NULL REFERENCES issues (id),
    merger_id integer
);
CREATE TABLE releases (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id),
    publisher_id integer NOT NULL
);
CREATE TABLE webhooks (
    id integer PRIMARY KEY,
    owner_id integer NOT NULL,
    owner_type text NOT NULL,
    url text
);
CREATE TABLE deliveries (
    id integer PRIMARY KEY,
    webhook_id integer NOT NULL REFERENCES webhooks (id),
    status integer
);
CREATE TABLE delivery_headers (
    id integer PRIMARY KEY,
    delivery_id integer NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    value text
);
CREATE TABLE notifications (
    id integer PRIMARY KEY,
    user_id integer NOT NULL,
    issue_id integer NOT NULL REFERENCES issues (id)
);
CREATE TABLE gists (id integer PRIMARY KEY, owner_id integer NOT NULL, title text);
CREATE TABLE gist_files (
    id integer PRIMARY KEY,
    gist_id integer NOT NULL REFERENCES gists (id) ON DELETE CASCADE,
    content text
);
CREATE TABLE discussions (
    id integer PRIMARY KEY,
    author_id integer NOT NULL,
    parent_id integer REFERENCES discussions (id),
    body text
);
CREATE TABLE wiki_pages (
    id integer PRIMARY KEY,
    repo_id integer NOT NULL REFERENCES repositories (id),
    updated_by integer NOT NULL,
    body text
);
