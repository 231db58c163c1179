-- Each query must give the oracle's answer under every plan. A comment that
-- begins "takes:" names steps that some plan must take, and "never:" steps that
-- none may, so that a rule which stops applying is noticed.

-- Plain selects.
SELECT 1;
SELECT 1 AS a, 'x' AS a, NULL, [1, 2], {'k': 1.5};
FROM emp;
FROM emp SELECT id, pay * 2;
SELECT count(*) FROM emp;
SELECT 1 FROM emp WHERE id < 3;
SELECT id FROM emp WHERE false;
SELECT main.emp.id FROM memory.main.emp WHERE emp.id < 5;
SELECT "ID", E.Name FROM "EMP" e WHERE E."pay" > 500;
SELECT a, b FROM emp AS t(a, b) WHERE a < 9;
SELECT * FROM dept AS t(name) WHERE name < 3;
SELECT name.upper(), e.name.lower().length() FROM emp e WHERE name.length() > 2;
SELECT pay + 1 AS more, more * 2 FROM emp WHERE more > 500;
SELECT -id AS id FROM emp WHERE id < 5 ORDER BY id;
SELECT emp FROM emp WHERE id < 3;
SELECT e, d.name FROM emp e JOIN dept d ON e.dept = d.id WHERE e.id < 9;
SELECT #2, #1 FROM emp WHERE id < 5;
SELECT info.floor, e.info.desk FROM emp e WHERE info.floor = 2 AND e.info.desk > 'd1';
SELECT info.* FROM emp;
SELECT struct_pack(e.name, d.id) FROM emp e JOIN dept d ON e.dept = d.id;
SELECT to_json(struct_pack(e.name)) FROM emp e JOIN dept d ON e.dept = d.id;
SELECT list_transform(tags, lambda e: e + d.id) FROM emp e JOIN dept d ON e.dept = d.id;
SELECT list_transform([info], lambda d: d.floor), d.name FROM emp JOIN dept d ON dept = d.id;
SELECT id FROM emp WHERE list_contains(list_filter(tags, lambda x: x > id % 3), 2);
SELECT id, unnest(tags) AS tag FROM emp ORDER BY id, tag LIMIT 7;
SELECT '#' || name AS "a#1", '"join#1"' FROM emp WHERE name <> '"rows##2"';
SELECT id FROM emp WHERE hired < current_date - 10 AND hired < now();
SELECT '', 'it''s', E'a\tb', 1e3, 0.50, -9223372036854775808, X'00ff' FROM dept WHERE name <> '';
SELECT name FROM emp WHERE name COLLATE nocase = 'N3';
SELECT count(*) FROM (SELECT name COLLATE nocase AS n FROM emp) a JOIN (SELECT upper(name) AS n FROM emp) b USING (n);
DESCRIBE emp;
DESCRIBE SELECT e.id, d.name FROM emp e, dept d;
SELECT column_name, min, max, count FROM (SUMMARIZE dept);
SELECT count(*) FROM emp USING SAMPLE 10 ROWS;
SELECT count(*) FROM emp TABLESAMPLE 100 PERCENT WHERE id < 9;
VALUES (1, 'a'), (2, 'b');
SELECT * FROM range(3) r(x), unnest([7, 8]) u(y);

-- Stars.
SELECT * EXCLUDE (info, tags) FROM emp WHERE id < 5;
SELECT * REPLACE (pay * 2 AS pay) RENAME (id AS k) FROM emp;
SELECT COLUMNS('^(id|pay)$') + 1 FROM emp;
SELECT min(COLUMNS(* EXCLUDE (info, tags))) FROM emp WHERE COLUMNS('id|pay') > 5;
SELECT * LIKE '%a%' FROM emp;
SELECT d.*, e.* EXCLUDE (id) FROM emp e JOIN dept d ON e.dept = d.id;
SELECT * EXCLUDE (d.id, e.name) FROM emp e JOIN dept d ON e.dept = d.id;
SELECT * EXCLUDE (emp.id) FROM emp JOIN dept USING (id);
SELECT * FROM (SELECT * FROM emp e JOIN dept d ON e.dept = d.id) WHERE id_1 = 2;
SELECT count(e.*) FROM emp e;

-- Inner joins.
-- takes: join; filter by keys of dept
SELECT e.name, d.name FROM emp e JOIN dept d ON e.dept = d.id WHERE d.name = 'd2';
SELECT * FROM emp JOIN dept USING (id);
SELECT id, emp.id, dept.id FROM dept RIGHT JOIN emp USING (id);
SELECT * FROM sale NATURAL JOIN (SELECT id AS emp, name FROM emp);
SELECT * FROM emp NATURAL LEFT JOIN (SELECT id AS dept, city FROM dept);
SELECT count(*) FROM emp, dept;
SELECT count(*) FROM emp a, emp b, dept WHERE a.boss = b.id AND a.pay + b.pay > budget;
SELECT e.id, s.id FROM emp e JOIN sale s ON s.emp = e.id AND s.dept = e.dept AND s.amount > e.pay / 20;
SELECT e.name FROM emp e, dept d WHERE e.dept = d.id ORDER BY name, e.id;
SELECT d.name, count(*) FROM emp e, dept d WHERE e.dept = d.id GROUP BY d.name ORDER BY name;
SELECT city, sum(amount) FROM sale s JOIN emp e ON s.emp = e.id JOIN dept d ON d.id = e.dept GROUP BY d.city;
-- takes: filter by keys of dept
SELECT e.id FROM emp e, dept d WHERE (e.dept = d.id AND d.name = 'd1' AND e.pay > 300) OR (e.dept = d.id AND d.name = 'd2');
SELECT e.id, d.id FROM emp e, dept d WHERE e.dept = d.id OR e.id = d.id;
SELECT e.id, d.id FROM emp e JOIN dept d ON e.dept IS NOT DISTINCT FROM nullif(d.id, 2) WHERE d.name = 'd2';
SELECT e.id, d.id FROM emp e JOIN dept d ON coalesce(e.dept, 2) = d.id WHERE d.name = 'd2';
SELECT e.id FROM emp e JOIN (dept d JOIN sale s ON s.dept = d.id) ON s.emp = e.id;
SELECT x, name FROM range(3) r(x) JOIN dept ON id = x;
SELECT range.range, name FROM range(3) JOIN dept ON id = range;
SELECT v.k, name FROM (VALUES (1, 'a'), (2, 'b')) v(id, k) JOIN emp USING (id);
SELECT e.id FROM emp e JOIN dept d ON e.dept = d.id AND e.pay > (SELECT avg(pay) FROM emp);
SELECT e.id, t.x FROM emp e, unnest(e.tags) t(x) WHERE e.id < 9;
SELECT d.id, top.id FROM dept d, LATERAL (SELECT id FROM emp WHERE dept = d.id ORDER BY pay DESC, id LIMIT 2) top;
SELECT s.id, e.hired FROM sale s ASOF JOIN emp e ON s.day >= e.hired WHERE e.pay > 300 AND s.id < 50;
SELECT count(*), count(d.id) FROM emp e POSITIONAL JOIN dept d;

-- Outer, semi and anti joins.
-- takes: left join
SELECT d.id, e.id FROM dept d LEFT JOIN emp e ON e.dept = d.id AND e.pay > 800;
SELECT d.id, e.id FROM dept d LEFT JOIN emp e ON e.dept = d.id AND d.city = 'c1';
SELECT d.id FROM dept d LEFT JOIN emp e ON e.dept = d.id WHERE e.id IS NULL;
SELECT d.id, e.id FROM dept d LEFT JOIN emp e ON e.dept = d.id WHERE e.pay > 800;
SELECT d.id, e.id FROM dept d LEFT JOIN emp e ON e.dept = d.id WHERE coalesce(e.pay, 0) < 100 OR d.id = 1;
SELECT d.id, e.id FROM dept d LEFT JOIN emp e ON false;
SELECT d.id, e.id FROM dept d LEFT JOIN emp e ON e.id < 3;
SELECT d.id, e.id, s.id FROM dept d LEFT JOIN emp e ON e.dept = d.id LEFT JOIN sale s ON s.emp = coalesce(e.id, 1);
SELECT d.id, s.id FROM dept d LEFT JOIN emp e ON e.dept = d.id JOIN sale s ON s.emp = coalesce(e.id, 1) WHERE d.name = 'd7';
SELECT d.id, s.id FROM dept d LEFT JOIN (emp e JOIN sale s ON s.emp = e.id) ON e.dept = d.id AND s.amount > 90;
SELECT * FROM emp e RIGHT JOIN dept d ON e.dept = d.id AND e.pay > 900;
SELECT e.id, d.id FROM emp e FULL JOIN dept d ON e.dept = d.id AND e.pay > 500 AND d.id < 3;
SELECT id FROM emp FULL JOIN dept USING (id) WHERE id > 3 AND id < 9;
SELECT e.id, d.id FROM emp e FULL JOIN dept d ON e.dept = d.id WHERE e.pay > 500;
SELECT e.id, d.id FROM emp e FULL JOIN dept d ON e.dept = d.id WHERE e.pay IS NULL;
SELECT d.id, x.one FROM dept d LEFT JOIN (SELECT dept, 1 AS one FROM emp WHERE pay > 900) x ON x.dept = d.id;
SELECT s.id FROM emp LEFT JOIN (SELECT id FROM dept) s USING (id) GROUP BY id, s.id HAVING id > 3 ORDER BY id NULLS LAST;
-- takes: semi join
SELECT * FROM dept SEMI JOIN emp ON emp.dept = dept.id AND pay > 900;
-- takes: anti join
SELECT * FROM dept d ANTI JOIN emp e ON e.dept = d.id AND d.id > 1;
SELECT name FROM emp ANTI JOIN dept USING (id) WHERE id < 12;

-- Subqueries.
-- takes: filter by subquery on subquery
SELECT id FROM emp WHERE dept IN (SELECT id FROM dept WHERE city = 'c1');
SELECT id FROM dept WHERE id NOT IN (SELECT dept FROM emp);
SELECT id FROM dept WHERE id NOT IN (SELECT dept FROM emp WHERE dept IS NOT NULL);
SELECT id FROM emp WHERE dept NOT IN (SELECT id FROM dept WHERE id > 100);
SELECT id FROM emp WHERE (id, dept) IN (SELECT emp, dept FROM sale);
SELECT id FROM emp WHERE pay >= ALL (SELECT pay FROM emp WHERE pay IS NOT NULL);
SELECT id FROM emp WHERE pay < ANY (SELECT amount FROM sale);
SELECT id FROM emp WHERE id = 1 OR dept IN (SELECT id FROM dept WHERE name = 'd2');
SELECT id FROM emp WHERE (dept IN (SELECT nullif(id, 3) FROM dept)) IS NULL;
-- takes: filter by subquery on emp
SELECT id FROM dept d WHERE EXISTS (SELECT * FROM emp WHERE dept = d.id AND pay > 900);
SELECT id FROM dept d WHERE NOT EXISTS (SELECT 1 FROM emp e WHERE e.dept = d.id);
SELECT id FROM dept d WHERE EXISTS (SELECT count(*) FROM emp e WHERE e.dept = d.id);
SELECT id FROM dept WHERE EXISTS (FROM emp WHERE pay > 5000);
SELECT id FROM dept d WHERE 0 = (SELECT count(*) FROM emp e WHERE e.dept = d.id);
SELECT id FROM emp e WHERE pay > (SELECT avg(pay) FROM emp WHERE dept = e.dept);
SELECT id FROM emp e WHERE id NOT IN (SELECT boss FROM emp WHERE dept = e.dept);
SELECT id FROM emp e WHERE id IN (SELECT s.emp FROM sale s JOIN dept d ON d.id = s.dept WHERE d.id = e.dept AND amount > 20);
SELECT id FROM emp WHERE pay > (SELECT budget / 10 FROM dept WHERE dept.id = emp.dept);
SELECT id FROM dept d WHERE EXISTS (SELECT 1 FROM emp e WHERE e.dept = d.id AND EXISTS (SELECT 1 FROM sale WHERE emp = e.id AND sale.dept = d.id));
SELECT d.id FROM dept d LEFT JOIN emp e ON e.id = d.id * 20 WHERE NOT EXISTS (SELECT 1 FROM sale WHERE emp = e.id);
SELECT id FROM dept d WHERE EXISTS (SELECT 2 AS budget FROM emp WHERE dept = budget AND emp.id = d.id);
SELECT id, (SELECT max(amount) FROM sale WHERE emp = e.id), (SELECT count(*) FROM dept) FROM emp e;
SELECT e.id, (SELECT count(*) FROM emp e WHERE e.dept = d.id) FROM emp e JOIN dept d ON e.dept = d.id;
SELECT (SELECT max(e.budget + pay) FROM dept e) FROM emp e WHERE false;
SELECT (SELECT count(*) FROM dept e WHERE e.budget > e.pay) FROM emp e;
SELECT dept, (SELECT sum(e.pay)) FROM emp e GROUP BY dept;
SELECT dept FROM emp GROUP BY dept HAVING avg(pay) > (SELECT avg(pay) FROM emp);
SELECT id FROM emp ORDER BY id LIMIT (SELECT count(*) FROM dept);
SELECT ARRAY(SELECT id FROM dept ORDER BY id DESC);

-- Aggregates.
-- takes: partial aggregate
SELECT count(*), count(pay), sum(pay), avg(pay), min(name), max(hired), bool_or(pay > 900) FROM emp;
-- takes: partial aggregate
SELECT avg(amount), avg(id), avg(id::SMALLINT), avg(id::FLOAT), stddev(amount), var_pop(id), count_if(id > 5), bit_xor(id) FROM sale;
-- takes: partial aggregate
SELECT date_trunc('month', day) AS month, sum(amount) FILTER (emp > 5) FROM sale GROUP BY month ORDER BY 1;
-- takes: partial aggregate
SELECT count(DISTINCT dept), sum(DISTINCT dept), count(*), max(amount) FROM sale;
SELECT emp + dept, count(DISTINCT day), sum(DISTINCT amount), count(*) FROM sale GROUP BY 1;
-- takes: partial aggregate
SELECT dept % 2, year(day), grouping(dept % 2), sum(amount) FROM sale GROUP BY ROLLUP (dept % 2, year(day));
-- takes: partial aggregate
SELECT dept % 2, sum(amount) + 1, 5 FROM sale GROUP BY ALL;
-- takes: partial aggregate
SELECT dept, sum(amount) AS amount FROM sale GROUP BY dept HAVING amount > 100 ORDER BY sum(amount) DESC, dept LIMIT 3;
SELECT dept % 2 AS dept, count(*) FROM sale GROUP BY dept;
SELECT dept, sum(amount), rank() OVER (ORDER BY sum(amount), dept) FROM sale GROUP BY dept QUALIFY rank() OVER (ORDER BY count(*), dept) < 4;
SELECT count(DISTINCT dept) FILTER (amount > 50), list(DISTINCT dept ORDER BY dept) FROM sale;
-- never: partial aggregate
SELECT dept, median(amount), string_agg(id, '+' ORDER BY id), arg_max(id, id), max(id, 2) FROM sale GROUP BY dept;
SELECT geomean(id + 1), count(*) FROM sale;
SELECT avg(day), avg(to_days(id::INT)) FROM sale;
SELECT count(*), sum(pay), avg(pay) FROM emp WHERE id < 0;
SELECT 1 FROM emp WHERE id < 0 GROUP BY 1;
SELECT count(*) FROM emp WHERE id < 0 GROUP BY ();
SELECT 'x' FROM emp HAVING count(*) > 3;
SELECT max(n), avg(n) FROM (SELECT count(*) AS n FROM sale GROUP BY emp);
SELECT y, sum(v) FROM (SELECT year(day) AS y, amount * 2 AS v FROM sale JOIN dept ON dept.id = sale.dept) GROUP BY y;
SELECT k, count(*) FROM (SELECT 1 AS k, id FROM sale) GROUP BY k;
SELECT v FROM (SELECT 100 // (id % 3) AS v FROM sale WHERE id % 3 <> 0) JOIN dept ON v = budget // 10;
SELECT info, count(*) FROM emp GROUP BY info;

-- Distinct, limits and windows.
-- takes: partial aggregate
SELECT DISTINCT dept > 2, year(day) FROM sale ORDER BY ALL;
SELECT DISTINCT ON (dept) dept, id FROM sale ORDER BY dept, amount DESC, id;
-- takes: first 8 rows
SELECT id, amount AS a FROM sale ORDER BY a DESC, 1 LIMIT 5 OFFSET 3;
-- takes: first 4 rows
SELECT dept, id FROM sale ORDER BY ALL DESC LIMIT 4;
SELECT -id AS id FROM sale ORDER BY id LIMIT 3;
SELECT -id AS id FROM sale ORDER BY id + 0 LIMIT 3;
SELECT id FROM emp ORDER BY pay NULLS FIRST, id LIMIT 6;
SELECT id FROM sale ORDER BY id LIMIT 10 PERCENT;
SELECT id FROM sale ORDER BY id OFFSET 190;
SELECT count(*) FROM (FROM sale LIMIT 17);
SELECT id, sum(amount) OVER (ORDER BY id) FROM sale ORDER BY id DESC LIMIT 3;
SELECT id FROM sale WINDOW w AS (PARTITION BY dept ORDER BY id) QUALIFY row_number() OVER w = 1;
SELECT list(id) FROM (SELECT id FROM sale ORDER BY amount, id);
SELECT * FROM (SELECT id FROM sale ORDER BY id LIMIT 10) WHERE id > 5;

-- Set operations, CTEs and pivots.
SELECT id FROM emp UNION SELECT id FROM dept ORDER BY id DESC LIMIT 5;
SELECT id, NULL FROM dept UNION ALL SELECT id, pay FROM emp;
SELECT dept FROM sale EXCEPT ALL SELECT dept FROM emp;
SELECT dept FROM emp INTERSECT SELECT id FROM dept;
SELECT id, city FROM dept UNION ALL BY NAME SELECT name, id FROM emp;
SELECT id + 1 FROM emp UNION SELECT id FROM dept ORDER BY id + 1;
SELECT k, count(*) FROM (SELECT dept AS k FROM emp UNION ALL SELECT dept FROM sale) WHERE k > 1 GROUP BY k;
-- never: run whole
WITH rich(k, d) AS (SELECT id, dept FROM emp WHERE pay > 500), unused AS (FROM sale) SELECT k, name FROM rich JOIN dept ON d = id;
WITH emp AS (SELECT id + 1 AS id FROM emp), dept AS (FROM emp WHERE id < 9) SELECT * FROM dept;
WITH s AS (SELECT emp, sum(amount) AS total FROM sale GROUP BY emp) SELECT name FROM emp, s WHERE id = emp AND total = (SELECT max(total) FROM s);
WITH a AS (SELECT 1 AS x) SELECT x, (WITH a AS (SELECT count(*) AS x FROM dept) SELECT x FROM a) FROM a;
SELECT id, (WITH mine AS (FROM sale WHERE emp = e.id) SELECT count(*) FROM mine) FROM emp e;
WITH RECURSIVE chain AS (SELECT id, 0 AS depth FROM emp WHERE boss IS NULL UNION ALL SELECT e.id, depth + 1 FROM emp e JOIN chain c ON e.boss = c.id) SELECT depth, count(*) FROM chain GROUP BY depth;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < (SELECT count(*) FROM dept)) FROM n;
WITH piece1 AS (FROM dept), shard1 AS MATERIALIZED (FROM emp) SELECT count(*) FROM piece1 a, piece1 b, shard1 c, shard1 d WHERE c.id = d.id;
PIVOT (SELECT dept, year(day) AS y, amount FROM sale) ON y IN (2020, 2021) USING sum(amount);
SELECT * FROM dept PIVOT (sum(budget) FOR city IN ('c0', 'c1'));
UNPIVOT (SELECT id, dept, emp FROM sale) ON dept, emp;

-- Types that cross a link.
SELECT d.id, s.* FROM dept d JOIN (SELECT dept, sum(id::HUGEINT * 9223372036854775807) AS h, max(to_microseconds(id) + INTERVAL 1 MONTH) AS i, [sum(id)] AS l, max(id::VARCHAR::BIGNUM) AS b FROM sale GROUP BY dept) s ON s.dept = d.id;
SELECT e FROM (SELECT DISTINCT city::ENUM('c2', 'c1', 'c0') AS e FROM dept) JOIN emp ON id = 1 ORDER BY e;
SELECT id::VARIANT, union_value(k := id), row(id, name), map([id], [name]), id::BIT, name::BLOB, TIMETZ '12:00:00+02', [id, id]::INT[2] FROM dept;
SELECT u.k FROM (SELECT DISTINCT union_value(k := dept) AS u FROM emp) JOIN dept ON id = 1;
SELECT DISTINCT hired::TIMESTAMP::TIMESTAMPTZ, hired::TIMESTAMP_S, to_json(info) FROM emp WHERE id < 9;

-- Names that mean one thing in ORDER BY or HAVING, and another in FROM.
SELECT id, d.id FROM emp e LEFT JOIN dept d USING (id) ORDER BY id DESC;
SELECT sum(pay) AS id, d.id FROM emp e JOIN dept d ON e.dept = d.id GROUP BY d.id ORDER BY id;
SELECT dept, count(*) FROM emp GROUP BY ALL HAVING dept > 3;
SELECT 'emp' FROM emp GROUP BY ALL;
SELECT 'emp', count(*) FROM emp WHERE id < 0 GROUP BY ALL;
SELECT info.id, e.id FROM emp e FULL JOIN dept info ON e.dept = info.id;
SELECT (SELECT max(id) FROM dept) + dept, count(*) FROM emp GROUP BY (SELECT max(id) FROM dept) + dept;

-- Spellings that must survive being printed and parsed again.
SELECT e.id, t.* FROM emp e, unnest(e.tags) WITH ORDINALITY AS t(tag, n) WHERE e.id < 9;
WITH RECURSIVE r(k, v) USING KEY (k) AS (SELECT id, 0 FROM dept UNION SELECT k, v + 1 FROM r WHERE v < 3) FROM r;
SELECT b'101', 1e400, -1e400, id FROM dept;

-- A condition that can fail must not meet rows that a join would have removed.
SELECT e.id FROM emp e JOIN dept d ON e.id = d.id WHERE CASE WHEN e.id < 100 THEN true ELSE error('no') END;
SELECT id FROM (SELECT id, name FROM emp WHERE id < 0) WHERE name::INTEGER > 0;
SELECT id FROM (SELECT id, CASE WHEN id < 5 THEN id::VARCHAR END AS n FROM emp) WHERE n::INTEGER > 2;
