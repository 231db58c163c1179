-- Tables of the shape of nycflights13, with NULL keys and keys that have no partner.
CREATE MACRO draw(i, salt, n) AS (hash(i, salt) % n)::BIGINT;
CREATE MACRO code(i) AS CASE WHEN i < 3 THEN ['EWR', 'JFK', 'LGA'][i + 1] ELSE chr((65 + i % 26)::INTEGER) || 'X' || chr((65 + i // 26)::INTEGER) END;
CREATE TABLE airlines AS SELECT CASE i WHEN 0 THEN 'UA' ELSE 'C' || i END AS carrier, 'Airline ' || i AS name FROM range(12) r(i);
CREATE TABLE airports AS SELECT code(i) AS faa, 'Airport ' || i AS name, 25 + draw(i, 1, 2500) / 100 AS lat, draw(i, 2, 7000) AS alt,
    -5 - draw(i, 3, 6) AS tz, 'Zone ' || tz AS tzone FROM range(200) r(i) WHERE i % 40 <> 7;
CREATE TABLE planes AS SELECT 'N' || (1000 + i) AS tailnum, nullif(1990 + draw(i, 1, 25), 2014) AS year, 'Maker ' || draw(i, 2, 9) AS manufacturer,
    'Model ' || draw(i, 3, 30) AS model, 1 + draw(i, 4, 4) AS engines, 2 + draw(i, 5, 300) AS seats, 'Engine ' || draw(i, 6, 4) AS engine FROM range(900) r(i);
CREATE TABLE weather AS SELECT code(i % 3) AS origin, 2013 AS year, month(t) AS month, day(t) AS day, hour(t) AS hour, 10 + draw(i, 1, 900) / 10 AS temp,
    temp - draw(i, 2, 200) / 10 AS dewp, draw(i, 3, 300) / 10 AS wind_speed, greatest(draw(i, 4, 100) - 80, 0) / 100 AS precip, draw(i, 5, 100) / 10 AS visib,
    strftime(t, '%Y-%m-%dT%H:00:00Z') AS time_hour FROM (SELECT i, TIMESTAMP '2013-01-01' + to_hours(i // 3) AS t FROM range(26000) r(i)) WHERE i % 50 > 0;
CREATE TABLE flights AS SELECT 2013 AS year, 1 + draw(i, 1, 12) AS month, 1 + draw(i, 2, 28) AS day, CASE WHEN i % 40 > 0 THEN 500 + draw(i, 3, 1800) END AS dep_time,
    CASE WHEN i % 40 > 0 THEN draw(i, 4, 60) * draw(i, 5, 5) - 20 END AS dep_delay, dep_delay + draw(i, 6, 40) - 20 AS arr_delay,
    CASE WHEN i % 11 = 0 THEN 'UA' ELSE 'C' || i % 11 END AS carrier, CASE WHEN i % 120 > 0 THEN 'N' || (1040 + draw(i, 7, 1000)) END AS tailnum, i AS flight,
    code(i % 3) AS origin, code(3 + draw(i, 8, 60 + 10 * (i % 3))) AS dest, 30 + draw(i, 9, 300) AS air_time, 100 + draw(i, 10, 2500) AS distance,
    5 + draw(i, 11, 18) AS hour, draw(i, 12, 60) AS minute FROM range(30000) r(i);
