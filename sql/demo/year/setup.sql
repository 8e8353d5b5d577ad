-- A shop's customers, each with the day of the year on which they will leave. `luck` decides whose
-- deletion goes wrong. Sixty left before the first sweep: they are its backlog.
ATTACH 'shop.db' AS shop;
ATTACH 'messaging.db' AS messaging;

CREATE TABLE profiles (id INTEGER PRIMARY KEY, leaves_on INTEGER, luck INTEGER);
INSERT INTO profiles
SELECT value, value * value * value % 104729 % 500, value * value % 7919 % 100
FROM generate_series(1, 5000);
-- On one day a support agent closes many accounts at once.
UPDATE profiles SET leaves_on = 160, luck = 0 WHERE id % 100 = 7;
UPDATE profiles SET leaves_on = 0, luck = 0 WHERE id <= 60;

CREATE TABLE shop.carts AS SELECT id AS profile_id FROM profiles;
CREATE TABLE shop.orders AS SELECT id AS profile_id FROM profiles, generate_series(1, 1 + id % 3);
CREATE TABLE shop.reviews AS
SELECT id AS profile_id, 'customer ' || id AS author FROM profiles WHERE id % 4 = 0;
CREATE TABLE shop.invoices AS SELECT id AS profile_id FROM profiles WHERE id % 5 = 0;
CREATE TABLE messaging.email_links AS SELECT id AS profile_id FROM profiles;
CREATE TABLE messaging.push_subscriptions AS
SELECT id AS profile_id FROM profiles, generate_series(1, 1 + id % 2);
