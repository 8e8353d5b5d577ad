-- A small application as Rails lays one out: few foreign keys, and a polymorphic association.
CREATE TABLE schema_migrations (version varchar PRIMARY KEY);
CREATE TABLE users (id bigserial PRIMARY KEY, email varchar NOT NULL, encrypted_password varchar,
                    discarded_at timestamp);
CREATE TABLE posts (id bigserial PRIMARY KEY, user_id bigint NOT NULL, body text);
CREATE TABLE taggings (id bigserial PRIMARY KEY, post_id bigint NOT NULL REFERENCES posts, tag varchar);
CREATE TABLE notifications (id bigserial PRIMARY KEY, recipient_type varchar, recipient_id bigint);
CREATE INDEX ON posts (user_id);
CREATE INDEX ON taggings (post_id);
CREATE INDEX ON notifications (recipient_type, recipient_id);

INSERT INTO users (email) SELECT 'user' || n || '@example.org' FROM generate_series(1, 100) n;
INSERT INTO posts (user_id, body) SELECT id, 'words' FROM users ORDER BY id;
INSERT INTO taggings (post_id, tag) SELECT id, 'news' FROM posts;
INSERT INTO notifications (recipient_type, recipient_id)
SELECT kind, id FROM users, unnest(ARRAY['User', 'Team']) kind;
