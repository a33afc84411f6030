-- Numbers and the precedence of operators.
SELECT 1/3*3, 1/3 = 0.3333, n/7*100, 2/3/7, 1.50*2.0, 7.5 % 2, -7 % 3, 7.9 DIV 2, 0.3e0 DIV 0.1e0, 1e15, 1e14, 0.00001e0 FROM app ORDER BY id
SELECT 1 | 2 & 3, 1 << 2 + 1, 2 ^ 3 * 2, ~n, n & 6, n >> 1, CAST(n AS UNSIGNED), 1 XOR 1 AND 0, !n = 0, NOT n = 0, n = 1 IS NULL, 1 = n IN (1, 2), 0 || n && 1 FROM app ORDER BY id
SELECT ROUND(2.5), ROUND(-2.5), ROUND(ms), ROUND(1234.567, -2), ROUND(n / 3, 2), TRUNCATE(-1.99, 1), FLOOR(-n / 4), CEILING(n / 4), FORMAT(1234567.891 * n, 2), FORMAT(status, 0) FROM app ORDER BY id
SELECT SQRT(n), LN(n), LOG(2, n), LOG10(status), POW(n, 2), EXP(ms / 100), PI() > 3, ATAN(n, 2), MOD(n, 4), HEX(n), '3x' + 1, ' 1e2y' * 1, '.5' + 0 FROM app ORDER BY id
SELECT CAST('12.7x' AS SIGNED), CAST(ms AS SIGNED), CAST(n / 2 AS SIGNED), CAST(1234.5 AS DECIMAL(3, 1)), CAST(msg AS CHAR(3)), CAST('1.005' AS DECIMAL(5, 2)), CONVERT(level, DOUBLE) FROM app ORDER BY id
-- Text.
SELECT BINARY level = 'info', level COLLATE utf8mb4_bin = 'Warn', level < 'J', 'a_' > 'aZ', 'ß' = 's', 'Ж' = 'ж', msg LIKE '%50|%%' ESCAPE '|', msg LIKE BINARY 'get%' FROM app ORDER BY id
SELECT INSTR(msg, 'E'), POSITION('t' IN msg), LOCATE('e', msg, 3), FIND_IN_SET(level, 'a,WARN,info'), FIELD(level, 'warn', 'info'), ELT(n, 'a', 'b'), ASCII(msg), HEX(level) FROM app ORDER BY id
SELECT TRIM(LEADING 'i' FROM level), TRIM(BOTH 'r' FROM level), RTRIM(level), RPAD(level, n, 'ab'), REPEAT(level, n), MID(msg, -3, 2), SUBSTRING(msg FROM 2 FOR 3), SUBSTR(msg, 0), SPACE(n) FROM app ORDER BY id
SELECT MD5(msg), SHA1(level), SHA2(msg, 256), CRC32(msg), INET_ATON('10.0.0.5'), INET_ATON('127.1'), INET_NTOA(status), FROM_BASE64('aGk=') FROM app ORDER BY id
SELECT REGEXP_REPLACE(msg, '([a-z])(e)', '\\2\\1'), REGEXP_INSTR(msg, 'T'), msg RLIKE '^get|PEER$', msg REGEXP BINARY 'get', msg REGEXP '[[:<:]]b.[[:>:]]', msg REGEXP '[[:digit:]]{2}' FROM app ORDER BY id
SELECT id IN (IF(level = 'warn', 7, id), 2, 3, 4), 0 IN (CASE WHEN n > 1 THEN 7 ELSE id END, NULL, 2), 3 NOT IN (IFNULL(n, 3), 9) FROM app ORDER BY id
-- JSON.
SELECT JSON_EXTRACT(doc, '$.a'), JSON_EXTRACT(doc, '$.b'), JSON_EXTRACT(doc, '$.l[*]'), JSON_EXTRACT(doc, '$[1]', '$.a'), JSON_UNQUOTE(JSON_EXTRACT(doc, '$."b".c')), JSON_QUOTE(level) FROM app ORDER BY id
SELECT JSON_VALID(doc), JSON_LENGTH(doc), JSON_LENGTH(doc, '$.l'), JSON_TYPE(JSON_EXTRACT(doc, '$.a')), JSON_KEYS(doc), JSON_CONTAINS(doc, '{"l":[2]}'), JSON_CONTAINS_PATH(doc, 'all', '$.a', '$.l') FROM app ORDER BY id
SELECT id FROM app WHERE JSON_EXTRACT(doc, '$.a') = 'two' OR JSON_EXTRACT(doc, '$.a') > 2 ORDER BY id
-- Times.
SELECT ts, DATE(ts), TIME(ts), YEAR(ts), QUARTER(ts), DAYOFYEAR(ts), WEEKDAY(ts), DAYNAME(ts), MONTHNAME(ts), LAST_DAY(ts), TO_DAYS(ts), MICROSECOND(ts), SECOND(ts), EXTRACT(DAY FROM ts) FROM app ORDER BY id
SELECT DATE_FORMAT(ts, '%a %b %c %D %e %f %h %I %j %k %l %p %r %S %T %U %u %V %v %W %w %X %x %y %% %q'), UNIX_TIMESTAMP(ts), FROM_UNIXTIME(1772719629 + id, '%H:%i'), FROM_UNIXTIME(id + 0.5) FROM app ORDER BY id
SELECT WEEK(d), WEEK(d, 1), WEEK(d, 2), WEEK(d, 3), WEEK(d, 4), WEEK(d, 5), WEEK(d, 6), WEEK(d, 7), YEARWEEK(d), YEARWEEK(d, 1), WEEKOFYEAR(d) FROM (SELECT id, DATE '2010-12-24' + INTERVAL id DIV 16 YEAR + INTERVAL id % 16 DAY d FROM app) t ORDER BY id
SELECT DATE(ts) + INTERVAL n MONTH, '2026-01-31' + INTERVAL 1 MONTH, ADDDATE(ts, n), ts - INTERVAL 1.5 SECOND, TIMESTAMPADD(WEEK, n, ts), TIMESTAMPDIFF(MONTH, '2025-12-28 06:00:00', ts), DATE(ts) + 0, ts > 20260301 FROM app ORDER BY id
SELECT STR_TO_DATE('05/Mar/2026:14:07:09', '%d/%b/%Y:%H:%i:%s'), STR_TO_DATE('3.5.26', '%c.%e.%y'), DATE('26-3-5'), DATE(20260305), DATE('2026-02-30'), HOUR('10:20:30'), MAKEDATE(2026, 60), FROM_DAYS(740000) FROM users ORDER BY id
SELECT TIME_TO_SEC(ts), SEC_TO_TIME(id * 500), TIMEDIFF(ts, '2026-03-01 00:00:00'), CONVERT_TZ(ts, '+00:00', '-03:30'), TIME(ts) > '12:00:00', CAST(ts AS DATETIME(3)), DATE(ts) = '2026-03-01' FROM app ORDER BY id
SELECT COUNT(*) FROM app WHERE ts > NOW() - INTERVAL 100 YEAR AND ts < '9999-12-31' AND DATE(ts) <= CURDATE() AND UNIX_TIMESTAMP(ts) < UNIX_TIMESTAMP()
-- As Grafana writes them.
SELECT UNIX_TIMESTAMP(ts) DIV 21600 * 21600 AS "time", level AS metric, COUNT(*) AS value FROM app WHERE ts BETWEEN FROM_UNIXTIME(1772150400) AND FROM_UNIXTIME(1772409600) GROUP BY 1, 2 ORDER BY 1, 2
SELECT CAST(CAST(UNIX_TIMESTAMP(ts)/(86400) AS SIGNED)*86400 AS SIGNED) AS time, AVG(status) FROM app GROUP BY 1 ORDER BY 1
SELECT FLOOR(UNIX_TIMESTAMP(ts) / 3600) h, COUNT(*) FROM app WHERE UNIX_TIMESTAMP(ts) > 1772323200 GROUP BY FLOOR(UNIX_TIMESTAMP(ts) / 3600) ORDER BY h
-- Groups.
SELECT status, STDDEV(ms), VAR_SAMP(ms), SUM(DISTINCT n), AVG(DISTINCT n), COUNT(DISTINCT level, n), GROUP_CONCAT(DISTINCT n ORDER BY n DESC SEPARATOR ';'), GROUP_CONCAT(id, ':' ORDER BY id) FROM users GROUP BY status
SELECT COUNT(*), SUM(n), MIN(msg), AVG(ms), STD(ms), GROUP_CONCAT(msg) FROM app WHERE id < 0
SELECT level, SUM(n) AS n FROM app GROUP BY level HAVING n > 30 AND MAX(id) > 5 ORDER BY n DESC, COUNT(*) LIMIT 3
SELECT DATE(ts), HOUR(ts), COUNT(*) FROM app GROUP BY ts ORDER BY ts LIMIT 20
SELECT level, COUNT(*) FROM app GROUP BY level
SELECT DISTINCT COUNT(*) FROM app GROUP BY n ORDER BY 1
SELECT 'x', COUNT(*) FROM app WHERE n = 1 GROUP BY 'x'
-- Joins, subqueries and set operations.
SELECT * FROM users a JOIN app USING (id, status) ORDER BY id
SELECT id, a.n, b.n FROM users a RIGHT JOIN (SELECT id + 20 id, n FROM users) b USING (id) ORDER BY id
SELECT COUNT(*), SUM(a.n * b.n) FROM app a, users b WHERE a.level = b.level AND a.ts > b.ts + INTERVAL 1 DAY
SELECT id, (SELECT COUNT(*) FROM app a WHERE a.level = u.level), (SELECT MAX(n) FROM app), EXISTS (SELECT 1 FROM app WHERE app.n = u.n AND ms > 100), n IN (SELECT n FROM app WHERE id < 9) FROM users u ORDER BY id
SELECT id FROM users u WHERE NOT EXISTS (SELECT * FROM app a WHERE a.msg = u.msg AND a.id <> u.id) OR n > (SELECT AVG(n) FROM app WHERE ts > '2026-03-01 00:00:00') ORDER BY id
SELECT id FROM users u WHERE EXISTS (SELECT * FROM app a WHERE a.msg = u.msg AND a.id > u.id + 300) AND ms > (SELECT AVG(ms) FROM app WHERE status = u.status) ORDER BY id
WITH c (k, total) AS (SELECT status, COUNT(*) FROM app GROUP BY 1), d AS (SELECT SUM(total) s FROM c) SELECT k, ROUND(100 * total / s, 1) FROM c CROSS JOIN d ORDER BY k
(SELECT id, n FROM app ORDER BY ts DESC, id LIMIT 2) UNION ALL (SELECT status, ms FROM users ORDER BY id LIMIT 2) ORDER BY 1, 2
SELECT n FROM app INTERSECT SELECT n FROM users WHERE id < 9 ORDER BY n
SELECT level FROM app EXCEPT SELECT level FROM users WHERE id < 3 ORDER BY level
-- Windows.
SELECT id, ROW_NUMBER() OVER w, DENSE_RANK() OVER (ORDER BY level), NTILE(4) OVER w, LEAD(ts, 2) OVER w, FIRST_VALUE(msg) OVER w, AVG(n) OVER w, MAX(level COLLATE utf8mb4_bin) OVER w FROM users WINDOW w AS (PARTITION BY status ORDER BY id) ORDER BY id
SELECT id, SUM(n) OVER (ORDER BY id DESC RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING), COUNT(*) OVER (ORDER BY n), MIN(msg) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING), CUME_DIST() OVER (ORDER BY n) FROM users ORDER BY id
SELECT status, COUNT(*) / SUM(COUNT(*)) OVER (), RANK() OVER (ORDER BY SUM(id) DESC) FROM app GROUP BY status ORDER BY status
SELECT DISTINCT status, PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY id) OVER (PARTITION BY status) FROM app ORDER BY status
