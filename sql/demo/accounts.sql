-- The truth: the 12,000 customers who still have an account.
CREATE TABLE profiles (id TEXT PRIMARY KEY);
INSERT INTO profiles SELECT id FROM customers WHERE NOT deleted;
