-- No orphans: here the application's own deletes went through.
CREATE TABLE customer_sessions (id INTEGER PRIMARY KEY, profile_id TEXT, device TEXT NOT NULL);
INSERT INTO customer_sessions (profile_id, device)
SELECT id, 'phone' FROM customers WHERE NOT deleted AND n % 8 = 0;
CREATE INDEX customer_sessions_profile ON customer_sessions (profile_id);

CREATE TABLE loyalty_members (id INTEGER PRIMARY KEY, profile_id TEXT, points INTEGER NOT NULL);
INSERT INTO loyalty_members (profile_id, points)
SELECT id, n % 500 FROM customers WHERE NOT deleted AND n % 5 = 0;
CREATE INDEX loyalty_members_profile ON loyalty_members (profile_id);
