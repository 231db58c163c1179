-- The schema pg stands for pg_catalog, and info for information_schema. Both are made
-- from the tables in given, which facts.go fills. A macro hides DuckDB's of its name.
CREATE SCHEMA given; CREATE SCHEMA pg; CREATE SCHEMA info;

CREATE TABLE given.types (oid BIGINT, name TEXT, sql TEXT, size SMALLINT, category TEXT, item BIGINT, list BIGINT);
CREATE TABLE given.tables (oid BIGINT, name TEXT, quoted TEXT, namespace BIGINT, remark TEXT);
CREATE TABLE given.columns (owner BIGINT, number SMALLINT, name TEXT, type BIGINT, modifier INT, remark TEXT);
CREATE TABLE given.settings (name TEXT, value TEXT);

-- Each look-up is in a map, since a subquery could capture the names in its argument.
CREATE MACRO pg_setting(x) AS (SELECT map(list(lower(name)), list(value)) FROM given.settings)[lower(x)];
CREATE MACRO current_database() AS pg_setting('edged.database');
CREATE MACRO "current_catalog"() AS pg_setting('edged.database');
CREATE MACRO "current_user"() AS pg_setting('session_authorization');
CREATE MACRO "session_user"() AS pg_setting('session_authorization');
CREATE MACRO "current_role"() AS pg_setting('session_authorization');
CREATE MACRO "current_schema"() AS 'public';
CREATE MACRO current_schemas(implicit) AS CASE WHEN implicit THEN ['pg_catalog', 'public'] ELSE ['public'] END;
CREATE MACRO version() AS 'PostgreSQL ' || pg_setting('server_version');

CREATE VIEW pg.pg_namespace AS SELECT oid::BIGINT AS oid, nspname, 10::BIGINT AS nspowner, NULL::TEXT[] AS nspacl
FROM (VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')) n(oid, nspname);

CREATE VIEW pg.pg_class AS SELECT oid, name AS relname, namespace AS relnamespace, 0 AS reltype, 0 AS reloftype, 10 AS relowner,
  0 AS relam, 0 AS relfilenode, 0 AS reltablespace, 0 AS relpages, -1::FLOAT AS reltuples, 0 AS relallvisible, 0 AS reltoastrelid,
  false AS relhasindex, false AS relisshared, 'p' AS relpersistence, 'r' AS relkind,
  (SELECT count(*) FROM given.columns WHERE owner = t.oid)::SMALLINT AS relnatts, 0::SMALLINT AS relchecks, false AS relhasrules,
  false AS relhastriggers, false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
  'd' AS relreplident, false AS relispartition, NULL::TEXT[] AS relacl, NULL::TEXT[] AS reloptions, NULL::TEXT AS relpartbound
FROM given.tables t WHERE namespace = 2200;

CREATE VIEW pg.pg_attribute AS SELECT owner AS attrelid, c.name AS attname, type AS atttypid, -1 AS attstattarget, size AS attlen,
  number AS attnum, (item <> 0)::INT AS attndims, modifier AS atttypmod, 'p' AS attstorage, '' AS attcompression, false AS attnotnull,
  false AS atthasdef, false AS atthasmissing, '' AS attidentity, '' AS attgenerated, false AS attisdropped, true AS attislocal,
  0 AS attinhcount, 0 AS attcollation, NULL::TEXT[] AS attacl, NULL::TEXT[] AS attoptions, NULL::TEXT[] AS attfdwoptions
FROM given.columns c JOIN given.types t ON t.oid = c.type;

CREATE VIEW pg.pg_type AS SELECT oid, name AS typname, 11 AS typnamespace, 10 AS typowner, size AS typlen, size IN (1, 2, 4, 8) AS typbyval,
  'b' AS typtype, category AS typcategory, false AS typispreferred, true AS typisdefined, ',' AS typdelim, 0 AS typrelid, item AS typelem,
  list AS typarray, if(item = 0, name || 'in', 'array_in') AS typinput, if(item = 0, name || 'recv', 'array_recv') AS typreceive,
  false AS typnotnull, 0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation, NULL::TEXT AS typdefault, NULL::TEXT[] AS typacl
FROM given.types;

CREATE VIEW pg.pg_description AS SELECT objoid, (SELECT oid FROM given.tables WHERE name = 'pg_class' AND namespace = 11) AS classoid, objsubid, description
FROM (SELECT oid, 0, remark FROM given.tables WHERE namespace = 2200 UNION ALL SELECT owner, number, remark FROM given.columns) d(objoid, objsubid, description);

CREATE VIEW pg.pg_database AS SELECT 1::BIGINT AS oid, current_database() AS datname, 10 AS datdba, 6 AS encoding, 'c' AS datlocprovider,
  false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace, 'C' AS datcollate, 'C' AS datctype,
  NULL::TEXT AS daticulocale, NULL::TEXT[] AS datacl;

CREATE VIEW pg.pg_roles AS SELECT 10::BIGINT AS oid, 'edged' AS rolname, false AS rolsuper, true AS rolinherit, false AS rolcreaterole,
  false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls;
CREATE VIEW pg.pg_user AS SELECT rolname AS usename, oid AS usesysid, rolcreatedb AS usecreatedb, rolsuper AS usesuper FROM pg.pg_roles;
CREATE VIEW pg.pg_tablespace AS SELECT 1663::BIGINT AS oid, 'pg_default' AS spcname, 10 AS spcowner;
CREATE VIEW pg.pg_settings AS SELECT name, value AS setting FROM given.settings;
CREATE VIEW pg.pg_get_keywords AS SELECT keyword_name AS word FROM duckdb_keywords();
CREATE VIEW pg.pg_tables AS SELECT 'public' AS schemaname, relname AS tablename, 'edged' AS tableowner, NULL::TEXT AS tablespace,
  false AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity FROM pg.pg_class;

-- A cluster has none of these, and clients ask.
CREATE TABLE pg.pg_am (oid BIGINT, amname TEXT, amtype TEXT);
CREATE TABLE pg.pg_attrdef (oid BIGINT, adrelid BIGINT, adnum INT, adbin TEXT);
CREATE TABLE pg.pg_auth_members (roleid BIGINT, member BIGINT, grantor BIGINT, admin_option BOOL);
CREATE TABLE pg.pg_collation (oid BIGINT, collnamespace BIGINT, collname TEXT);
CREATE TABLE pg.pg_constraint (oid BIGINT, connamespace BIGINT, conrelid BIGINT, contypid BIGINT, conindid BIGINT, conparentid BIGINT,
  confrelid BIGINT, conname TEXT, contype TEXT, confupdtype TEXT, confdeltype TEXT, confmatchtype TEXT, conbin TEXT, condeferrable BOOL,
  condeferred BOOL, convalidated BOOL, conkey BIGINT[], confkey BIGINT[]);
CREATE TABLE pg.pg_depend (classid BIGINT, objid BIGINT, refclassid BIGINT, refobjid BIGINT, objsubid INT, refobjsubid INT, deptype TEXT);
CREATE TABLE pg.pg_enum (oid BIGINT, enumtypid BIGINT, enumsortorder INT, enumlabel TEXT);
CREATE TABLE pg.pg_extension (oid BIGINT, extnamespace BIGINT, extname TEXT, extversion TEXT);
CREATE TABLE pg.pg_index (indexrelid BIGINT, indrelid BIGINT, indnatts INT, indnkeyatts INT, indisunique BOOL, indnullsnotdistinct BOOL,
  indisprimary BOOL, indisexclusion BOOL, indisclustered BOOL, indisvalid BOOL, indisreplident BOOL, indkey BIGINT[], indclass BIGINT[],
  indoption BIGINT[], indexprs TEXT, indpred TEXT);
CREATE TABLE pg.pg_indexes (schemaname TEXT, tablename TEXT, indexname TEXT, tablespace TEXT, indexdef TEXT);
CREATE TABLE pg.pg_inherits (inhrelid BIGINT, inhparent BIGINT, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg.pg_matviews (schemaname TEXT, matviewname TEXT, matviewowner TEXT, definition TEXT);
CREATE TABLE pg.pg_policy (oid BIGINT, polrelid BIGINT, polname TEXT, polcmd TEXT, polqual TEXT, polwithcheck TEXT, polpermissive BOOL,
  polroles BIGINT[]);
CREATE TABLE pg.pg_proc (oid BIGINT, pronamespace BIGINT, proowner BIGINT, prolang BIGINT, prorettype BIGINT, proname TEXT, prokind TEXT, prosrc TEXT,
  proretset BOOL, proargtypes BIGINT[], proallargtypes BIGINT[], proargmodes TEXT[], proargnames TEXT[]);
CREATE TABLE pg.pg_publication (oid BIGINT, pubname TEXT, puballtables BOOL);
CREATE TABLE pg.pg_publication_namespace (oid BIGINT, pnpubid BIGINT, pnnspid BIGINT);
CREATE TABLE pg.pg_publication_rel (oid BIGINT, prpubid BIGINT, prrelid BIGINT, prqual TEXT, prattrs BIGINT[]);
CREATE TABLE pg.pg_range (rngtypid BIGINT, rngsubtype BIGINT, rngmultitypid BIGINT);
CREATE TABLE pg.pg_sequence (seqrelid BIGINT, seqtypid BIGINT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT, seqcache BIGINT,
  seqcycle BOOL);
CREATE TABLE pg.pg_statistic_ext (oid BIGINT, stxrelid BIGINT, stxnamespace BIGINT, stxname TEXT, stxstattarget INT, stxkind TEXT[]);
CREATE TABLE pg.pg_trigger (oid BIGINT, tgrelid BIGINT, tgname TEXT, tgenabled TEXT, tgisinternal BOOL);
CREATE TABLE pg.pg_views (schemaname TEXT, viewname TEXT, viewowner TEXT, definition TEXT);
CREATE TABLE info.key_column_usage (constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, table_catalog TEXT, table_schema TEXT,
  table_name TEXT, column_name TEXT, ordinal_position INT, position_in_unique_constraint INT);
CREATE TABLE info.referential_constraints (constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, unique_constraint_catalog TEXT,
  unique_constraint_schema TEXT, unique_constraint_name TEXT, update_rule TEXT, delete_rule TEXT);
CREATE TABLE info.routines (specific_name TEXT, routine_catalog TEXT, routine_schema TEXT, routine_name TEXT, routine_type TEXT, data_type TEXT);
CREATE TABLE info.table_constraints (constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, table_catalog TEXT, table_schema TEXT,
  table_name TEXT, constraint_type TEXT);
CREATE TABLE info.views (table_catalog TEXT, table_schema TEXT, table_name TEXT, view_definition TEXT);

CREATE VIEW info.schemata AS SELECT current_database() AS catalog_name, nspname AS schema_name, 'edged' AS schema_owner FROM pg.pg_namespace;

CREATE VIEW info.tables AS SELECT current_database() AS table_catalog, 'public' AS table_schema, relname AS table_name,
  'BASE TABLE' AS table_type, 'NO' AS is_insertable_into, 'NO' AS is_typed FROM pg.pg_class;

CREATE VIEW info.columns AS SELECT current_database() AS table_catalog, 'public' AS table_schema, r.name AS table_name, c.name AS column_name,
  number::INT AS ordinal_position, NULL::TEXT AS column_default, 'YES' AS is_nullable, if(item = 0, sql, 'ARRAY') AS data_type,
  NULL::INT AS character_maximum_length, NULL::INT AS character_octet_length,
  CASE WHEN t.name = 'numeric' THEN nullif(modifier, -1) >> 16 WHEN t.name = 'float4' THEN 24 WHEN t.name = 'float8' THEN 53 WHEN category = 'N' THEN 8 * size END AS numeric_precision,
  CASE WHEN t.name = 'numeric' THEN 10 WHEN category = 'N' THEN 2 END AS numeric_precision_radix,
  CASE WHEN t.name = 'numeric' THEN (nullif(modifier, -1) - 4) & 65535 WHEN t.name IN ('int2', 'int4', 'int8') THEN 0 END AS numeric_scale,
  CASE WHEN t.name = 'date' THEN 0 WHEN category IN ('D', 'T') THEN 6 END AS datetime_precision, NULL::TEXT AS collation_name, NULL::TEXT AS domain_name,
  current_database() AS udt_catalog, 'pg_catalog' AS udt_schema, t.name AS udt_name, 'NO' AS is_identity, 'NEVER' AS is_generated, 'NO' AS is_updatable
FROM given.columns c JOIN given.tables r ON r.oid = owner JOIN given.types t ON t.oid = c.type;

-- A value of regclass and its kin is an OID, and rewrite.go asks for its name where it would be printed.
CREATE MACRO pg_folded(x) AS if(x LIKE '"%"', replace(x[2:-2], '""', '"'), lower(x));
CREATE MACRO pg_bare(x) AS regexp_replace(x::TEXT, '^"?(public|pg_catalog)"?\.', '');
CREATE MACRO to_regclass(x) AS (SELECT map(list(key), list(oid)) FROM (SELECT lower(name) AS key, min(oid) AS oid FROM given.tables GROUP BY key))[lower(pg_folded(pg_bare(x)))];
CREATE MACRO to_regtype(x) AS (SELECT map(list(key), list(oid)) FROM (SELECT DISTINCT unnest([name, sql]) AS key, oid FROM given.types))[pg_folded(pg_bare(x))];
CREATE MACRO to_regnamespace(x) AS (SELECT map(list(nspname), list(oid)) FROM pg.pg_namespace)[pg_folded(x::TEXT)];
CREATE MACRO pg_found(x, oid) AS CASE WHEN x IS NOT NULL THEN coalesce(TRY_CAST(x AS BIGINT), oid, error(x || ' does not exist')) END;
CREATE MACRO pg_regclass(x) AS pg_found(x::TEXT, to_regclass(x));
CREATE MACRO pg_regtype(x) AS pg_found(x::TEXT, to_regtype(x));
CREATE MACRO pg_regnamespace(x) AS pg_found(x::TEXT, to_regnamespace(x));
CREATE MACRO pg_regclass_name(x) AS (SELECT map(list(oid), list(quoted)) FROM given.tables)[x];
CREATE MACRO pg_regtype_name(x) AS (SELECT map(list(oid), list(sql)) FROM given.types)[x::BIGINT];
CREATE MACRO pg_regnamespace_name(x) AS (SELECT map(list(oid), list(nspname)) FROM pg.pg_namespace)[x];

CREATE MACRO format_type(x, modifier) AS if(modifier >= 4,
  replace(pg_regtype_name(x), 'numeric', format('numeric({},{})', modifier >> 16, (modifier - 4) & 65535)), pg_regtype_name(x));
CREATE MACRO col_description(x, n) AS (SELECT map(list(objoid * 65536 + objsubid), list(description)) FROM pg.pg_description)[x::BIGINT * 65536 + n];
CREATE MACRO obj_description(x) AS col_description(x, 0), (x, class) AS if(class = 'pg_class', col_description(x, 0), NULL);
CREATE MACRO shobj_description(x, class) AS NULL::TEXT;
CREATE MACRO pg_get_userbyid(x) AS 'edged';
CREATE MACRO pg_encoding_to_char(x) AS 'UTF8';
CREATE MACRO pg_advisory_unlock_all() AS NULL::TEXT;
CREATE MACRO pg_is_in_recovery() AS false;
CREATE MACRO pg_relation_is_publishable(x) AS false;
CREATE MACRO pg_table_is_visible(x) AS true;
CREATE MACRO pg_type_is_visible(x) AS true;
CREATE MACRO pg_function_is_visible(x) AS true;
CREATE MACRO pg_table_size(x) AS NULL::BIGINT;
CREATE MACRO pg_relation_size(x) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(x) AS NULL::BIGINT;
CREATE MACRO pg_database_size(x) AS NULL::BIGINT;
CREATE MACRO pg_size_pretty(x) AS format_bytes(x::BIGINT);
CREATE MACRO pg_get_expr(x, relation) AS x::TEXT, (x, relation, pretty) AS x::TEXT;
CREATE MACRO pg_get_constraintdef(x) AS NULL::TEXT, (x, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_indexdef(x) AS NULL::TEXT, (x, n, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_viewdef(x) AS NULL::TEXT, (x, pretty) AS NULL::TEXT;
CREATE MACRO pg_get_serial_sequence(x, name) AS NULL::TEXT;
CREATE MACRO pg_get_statisticsobjdef_columns(x) AS NULL::TEXT;
CREATE MACRO pg_get_function_result(x) AS NULL::TEXT;
CREATE MACRO pg_get_function_arguments(x) AS NULL::TEXT;
CREATE MACRO quote_ident(x) AS if(regexp_full_match(x, '[a-z_][a-z0-9_]*'), x, '"' || replace(x, '"', '""') || '"');
CREATE MACRO array_upper(x, dimension) AS nullif(len(x), 0);
CREATE MACRO _pg_expandarray(items) AS unnest(list_transform(items, lambda item, i: {x: item, n: i}))
