-- The application's delete handler, for those who leave on :day. It fails now and then in either
-- database. From day 291, 19 October, a release makes it forget the push subscriptions.
PRAGMA synchronous = OFF;
ATTACH 'shop.db' AS shop;
ATTACH 'messaging.db' AS messaging;
PRAGMA shop.synchronous = OFF;
PRAGMA messaging.synchronous = OFF;
BEGIN;

CREATE TEMP TABLE left_shop AS SELECT id FROM profiles WHERE leaves_on = :day AND luck >= 6;
DELETE FROM carts WHERE profile_id IN left_shop;
UPDATE orders SET profile_id = NULL WHERE profile_id IN left_shop;
UPDATE reviews SET profile_id = NULL, author = 'former customer' WHERE profile_id IN left_shop;

CREATE TEMP TABLE left_messaging AS SELECT id FROM profiles WHERE leaves_on = :day AND luck < 96;
DELETE FROM email_links WHERE profile_id IN left_messaging;
DELETE FROM push_subscriptions WHERE profile_id IN left_messaging AND :day < 291;

DELETE FROM profiles WHERE leaves_on = :day;
COMMIT;
