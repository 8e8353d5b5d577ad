-- 3,182 orphan rows, of 790 customers. Visitors who were not signed in have no key.
CREATE TABLE customer_activity (id INTEGER PRIMARY KEY, profile_id TEXT, event TEXT NOT NULL);
WITH events(step, event) AS (
    VALUES (1, 'signed in'), (2, 'viewed the menu'), (3, 'booked'), (4, 'visited'), (5, 'reviewed'))
INSERT INTO customer_activity (profile_id, event)
SELECT id, event FROM customers, events
WHERE CASE WHEN n <= 22 THEN 5 WHEN n <= 790 THEN 4 WHEN deleted THEN 0 ELSE 1 + n % 2 END >= step
ORDER BY step, id;
INSERT INTO customer_activity (event) SELECT 'viewed the menu' FROM customers WHERE n <= 400;
CREATE INDEX customer_activity_profile ON customer_activity (profile_id);

-- 14 orphan rows, beside anonymous feedback that must stay.
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY, profile_id TEXT, anonymous INTEGER NOT NULL, stars INTEGER NOT NULL);
INSERT INTO feedback (profile_id, anonymous, stars)
SELECT id, 0, 1 + n % 7 % 5 FROM customers WHERE n % 60 = 0;
INSERT INTO feedback (anonymous, stars) SELECT 1, 1 + n % 5 FROM customers WHERE n <= 120;
CREATE INDEX feedback_profile ON feedback (profile_id);
