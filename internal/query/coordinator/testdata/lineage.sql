-- Each query is open to a member that may read neither visits.diagnosis nor
-- visits.notes, or else shut. Whoever is answered must get the oracle's answer.

-- Stars, COLUMNS, positions and whole rows
open: SELECT count(*) FROM visits
open: SELECT * EXCLUDE (diagnosis, notes) FROM visits
open: SELECT * REPLACE (1 AS diagnosis, 2 AS notes) FROM visits
open: SELECT COLUMNS('id|ward') FROM visits
open: SELECT #1, #2 FROM visits
open: SELECT a, b FROM visits v(a, b, c)
open: SELECT ward FROM (FROM visits ORDER BY id LIMIT 7)
open: SELECT w FROM (SELECT upper(diagnosis) AS d, ward + 1 AS w, visits AS whole FROM visits LIMIT 99)
open: SELECT diagnosis FROM (SELECT ward AS diagnosis, diagnosis AS ward FROM visits LIMIT 99)
open: SELECT column_name FROM (DESCRIBE visits)
shut: FROM visits
shut: SELECT * EXCLUDE (diagnosis) FROM visits
shut: SELECT COLUMNS('d') FROM visits
shut: SELECT #3 FROM visits
shut: SELECT ward FROM visits v(id, x, ward)
shut: SELECT visits FROM visits
shut: SELECT hash(v) FROM visits v
shut: SELECT count(COLUMNS(*)) FROM visits
shut: SELECT ward FROM (SELECT ward AS diagnosis, diagnosis AS ward FROM visits LIMIT 99)
shut: SELECT column_name FROM (SUMMARIZE visits) WHERE min > 'a'

-- Filters, groups, sorts and limits
open: SELECT ward FROM (SELECT ward, max(diagnosis), count(*) FROM visits GROUP BY ward)
open: SELECT g, n FROM (SELECT ward, max(diagnosis), grouping(ward) AS g, count(*) AS n FROM visits GROUP BY ROLLUP (ward))
open: SELECT id FROM (SELECT DISTINCT ON (ward) * FROM visits ORDER BY ward, id)
open: SELECT count(*) FROM (FROM visits USING SAMPLE 5)
open: SELECT count(*) FROM visits TABLESAMPLE 5
shut: SELECT id FROM visits WHERE diagnosis > 'secret-0'
shut: SELECT count(*) FROM visits GROUP BY diagnosis
shut: SELECT count(*) FILTER (diagnosis > 'secret-0') FROM visits
shut: SELECT list(id ORDER BY diagnosis, id) FROM visits
shut: SELECT ward FROM visits GROUP BY ward HAVING max(diagnosis) > 'secret-0'
shut: SELECT id FROM visits ORDER BY diagnosis, id LIMIT 3
shut: SELECT ward FROM (SELECT DISTINCT ward, diagnosis FROM visits)
shut: SELECT count(*) FROM (SELECT DISTINCT ON (diagnosis) id FROM visits)
shut: SELECT id FROM (SELECT DISTINCT ON (ward) id FROM visits ORDER BY diagnosis, id)
shut: SELECT count(*) FROM (FROM beds LIMIT (SELECT count(diagnosis) FROM visits))
shut: SELECT count(*) FROM (FROM beds OFFSET (SELECT count(diagnosis) FROM visits))

-- Joins
open: SELECT bed FROM visits NATURAL JOIN beds
open: SELECT id, bed FROM visits FULL JOIN beds USING (ward)
open: SELECT id, bed FROM (FROM visits LIMIT 99) v RIGHT JOIN beds b ON b.bed = v.id AND v.ward + b.ward > 2
open: SELECT id FROM (FROM beds LIMIT 9999) b JOIN (FROM visits LIMIT 99) v ON b.bed + v.id = 3
open: SELECT id, bed FROM (FROM visits LIMIT 99) ASOF JOIN beds ON id >= bed
open: SELECT count(bed) FROM visits POSITIONAL JOIN beds
open: SELECT bed + 1 FROM (FROM beds SEMI JOIN (FROM visits LIMIT 99) USING (ward)), (FROM visits LIMIT 1)
open: SELECT b.bed FROM (FROM visits LIMIT 99) v ANTI JOIN beds ON bed = id + 4980, beds b WHERE b.bed = v.id
shut: SELECT bed FROM beds NATURAL JOIN (SELECT length(diagnosis) AS bed FROM visits)
shut: SELECT count(*) FROM visits a NATURAL JOIN visits b
shut: SELECT a.id FROM visits a JOIN visits b USING (diagnosis)
shut: SELECT bed FROM beds JOIN visits ON bed = length(diagnosis)
shut: SELECT bed FROM visits LEFT JOIN beds ON bed = length(diagnosis)
shut: SELECT bed FROM beds LEFT JOIN visits ON bed = id AND bed + length(diagnosis) > 20
shut: SELECT bed FROM beds ANTI JOIN visits ON bed + length(diagnosis) > 20
shut: SELECT diagnosis FROM beds SEMI JOIN beds b USING (bed) JOIN visits ON id = beds.bed

-- Subqueries
open: SELECT bed FROM beds WHERE EXISTS (FROM visits WHERE id = bed)
open: SELECT bed FROM beds WHERE EXISTS (SELECT diagnosis FROM visits WHERE id > bed)
open: SELECT bed, ward IN (SELECT ward FROM (FROM visits LIMIT 99)) FROM beds WHERE bed < 9
open: SELECT id, (SELECT count(*) FROM beds WHERE bed < id) FROM (FROM visits LIMIT 99)
open: SELECT id, n FROM (FROM visits LIMIT 99) v, LATERAL (SELECT count(*) AS n FROM beds b WHERE b.ward = v.ward)
open: SELECT id, (VALUES (ward)) AS w FROM (FROM visits LIMIT 99)
open: SELECT i FROM (FROM visits LIMIT 99), range(ward) r(i)
shut: SELECT bed FROM beds WHERE EXISTS (FROM visits WHERE id = bed AND diagnosis > 'secret-0')
shut: SELECT bed FROM beds WHERE bed IN (SELECT length(diagnosis) FROM visits)
shut: SELECT id, (SELECT count(*) FROM beds WHERE bed < length(diagnosis)) FROM visits
shut: SELECT (SELECT max(diagnosis) FROM visits WHERE id < bed) FROM beds WHERE bed < 9
shut: SELECT id IN (SELECT bed FROM beds), diagnosis FROM visits
shut: SELECT (VALUES (diagnosis)) AS d FROM visits
shut: VALUES ('a'), ((SELECT max(diagnosis) FROM visits))
shut: SELECT i FROM visits, range(length(diagnosis)) r(i)
shut: FROM unnest([(SELECT max(diagnosis) FROM visits)])
shut: WITH w AS (FROM visits) FROM unnest([(SELECT max(diagnosis) FROM w)])

-- Windows, lists and pivots
open: SELECT id, n FROM (SELECT *, rank() OVER (ORDER BY diagnosis) AS r, sum(id) OVER (PARTITION BY ward) AS n FROM visits)
open: SELECT list_transform([1, 2], lambda x, i: x + i + id) FROM (SELECT diagnosis, notes, id FROM visits LIMIT 99)
open: SELECT u FROM (SELECT *, unnest([id, ward]) AS u FROM visits)
open: FROM (PIVOT (FROM visits) ON ward IN (0, 1) USING count(*) GROUP BY id)
shut: SELECT rank() OVER (ORDER BY diagnosis) FROM visits
shut: SELECT count(*) OVER (PARTITION BY diagnosis) FROM visits
shut: SELECT count(*) OVER (ORDER BY id ROWS length(diagnosis) PRECEDING) FROM visits
shut: SELECT id FROM visits QUALIFY rank() OVER (ORDER BY diagnosis) = 1
shut: SELECT list_transform([1, 2], lambda x: x || diagnosis) FROM visits
shut: SELECT id FROM (SELECT id, unnest(notes) FROM visits)
shut: SELECT id FROM (PIVOT visits ON ward IN (0, 1) USING count(*))
shut: SELECT "1" FROM (PIVOT visits ON id IN (1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22) USING max(diagnosis) GROUP BY ward)

-- CTEs and set operations
open: WITH w AS MATERIALIZED (FROM visits) SELECT a.id, b.ward FROM w a JOIN w b USING (id)
open: WITH unused AS (SELECT diagnosis FROM visits) SELECT id FROM visits
open: SELECT id FROM (FROM visits UNION ALL FROM visits)
open: SELECT bed FROM (FROM visits UNION ALL BY NAME FROM beds)
open: WITH RECURSIVE r AS (SELECT id, diagnosis FROM visits UNION ALL SELECT id * 2, diagnosis FROM r WHERE id BETWEEN 1 AND 20) SELECT id FROM r
shut: WITH w AS MATERIALIZED (FROM visits) SELECT a.id, b.diagnosis FROM w a JOIN w b USING (id)
shut: SELECT d FROM (SELECT 'a' AS d UNION ALL SELECT diagnosis FROM visits)
shut: SELECT ward FROM (SELECT ward, diagnosis FROM visits UNION SELECT 1, 'a')
shut: SELECT ward FROM (SELECT ward, diagnosis FROM visits EXCEPT ALL SELECT 1, 'secret-1')
shut: SELECT ward FROM (SELECT 1 AS ward, 'secret-1' INTERSECT ALL SELECT ward, diagnosis FROM visits)
shut: WITH RECURSIVE r(n, a, b) AS (SELECT 0, 'a', diagnosis FROM visits UNION ALL SELECT n + 1, b, a FROM r WHERE n < 2) SELECT a FROM r
shut: WITH RECURSIVE r(n, d) AS (SELECT ward, diagnosis FROM visits UNION SELECT n + 1, d FROM r WHERE n < 2) SELECT n FROM r
