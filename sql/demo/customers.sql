-- Everyone who ever had an account; read before each of the other files. The first 847 have left.
-- The ids look random but are the same every time.
CREATE TEMP TABLE customers AS
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 12847)
SELECT n,
       n <= 847 AS deleted,
       printf('%08x-%04x-4%03x-a%03x-%012x', n * 2654435761 % 4294967296, n * 40503 % 65536,
              n * 2531 % 4096, n * 1597 % 4096, n * 173961102589771 % 281474976710656) AS id
FROM numbers;
