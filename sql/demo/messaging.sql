-- 218 orphan rows.
CREATE TABLE customer_email_links (id INTEGER PRIMARY KEY, profile_id TEXT, email TEXT NOT NULL);
INSERT INTO customer_email_links (profile_id, email)
SELECT id, 'customer' || n || '@example.com' FROM customers
WHERE CASE WHEN deleted THEN n >= 630 ELSE n % 3 = 0 END;
CREATE INDEX customer_email_links_profile ON customer_email_links (profile_id);

-- 91 orphan rows.
CREATE TABLE customer_push_subscriptions (
    id INTEGER PRIMARY KEY, profile_id TEXT, endpoint TEXT NOT NULL);
INSERT INTO customer_push_subscriptions (profile_id, endpoint)
SELECT id, 'https://push.example.com/' || n FROM customers
WHERE n % 9 = 0 AND (n <= 819 OR NOT deleted);
CREATE INDEX customer_push_subscriptions_profile ON customer_push_subscriptions (profile_id);
