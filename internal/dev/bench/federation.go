//go:build cgo && linux

package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edged/edged/internal/dev/bench/tpch"
)

// relation is a shard's name in PostgreSQL, both at its own site and as a foreign table.
func relation(s tpch.Shard) string {
	if s.Quarter == 0 {
		return s.Table
	}
	return fmt.Sprintf("%s_%d", s.Table, s.Quarter)
}

// load copies a shard into the server, with indexes on its keys.
func (p *postgres) load(ctx context.Context, data *tpch.Data, shard tpch.Shard) error {
	columns, err := data.Columns(ctx, shard.Table)
	if err != nil {
		return err
	}
	name := relation(shard)
	path := filepath.Join(p.dir, name+".csv")
	if err := data.WriteCSV(ctx, shard, path); err != nil {
		return err
	}
	defer os.Remove(path)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := execute(ctx, p.admin, fmt.Sprintf("CREATE TABLE %s (%s)", name, columns)); err != nil {
		return err
	}
	if _, err := p.admin.CopyFrom(ctx, file, fmt.Sprintf("COPY %s FROM STDIN (FORMAT csv)", name)); err != nil {
		return err
	}
	var statements []string
	for i, key := range tpch.Keys[shard.Table] {
		form := "CREATE INDEX ON %s (%s)"
		if i == 0 && (shard.Table != "partsupp" || data.Scale >= 0.01) { // below that, dbgen repeats a part's suppliers
			form = "ALTER TABLE %s ADD PRIMARY KEY (%s)"
		}
		statements = append(statements, fmt.Sprintf(form, name, key))
	}
	return execute(ctx, p.admin, append(statements, "VACUUM (FREEZE, ANALYZE) "+name)...)
}

// federate makes the server a coordinator, which sees every table of the layout. It returns the foreign tables.
func (p *postgres) federate(ctx context.Context, data *tpch.Data, l layout, servers map[site]*postgres) (foreign []string, err error) {
	create := []string{"CREATE EXTENSION postgres_fdw"}
	var attach, analyze, reroute []string
	for _, s := range sites {
		if s != p.site {
			options := "fetch_size '100000', async_capable 'true', fdw_startup_cost '2000'"
			if l.name == Fleet {
				options += ", parallel_commit 'true'"
			}
			// ANALYZE fetches whole tables, so until it is done the way is a Unix socket and not the shaped link.
			create = append(create,
				fmt.Sprintf("CREATE SERVER %v FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', %s)", s, servers[s].dir, options),
				fmt.Sprintf("CREATE USER MAPPING FOR CURRENT_USER SERVER %v", s))
			reroute = append(reroute, fmt.Sprintf("ALTER SERVER %v OPTIONS (SET host '%s')", s, servers[s].address))
		}
		for _, shard := range l.shards[s] {
			name := relation(shard)
			columns, err := data.Columns(ctx, shard.Table)
			if err != nil {
				return nil, err
			}
			if s != p.site {
				foreign = append(foreign, name)
				create = append(create, fmt.Sprintf("CREATE FOREIGN TABLE %s (%s) SERVER %v OPTIONS (use_remote_estimate 'false')", name, columns, s))
				if shard.Quarter == 0 {
					analyze = append(analyze, "ANALYZE "+name)
				}
			}
			if shard.Quarter == 1 {
				create = append(create, fmt.Sprintf("CREATE TABLE %s (%s) PARTITION BY RANGE (%s)", shard.Table, columns, tpch.ShardKeys[shard.Table]))
				analyze = append(analyze, "ANALYZE "+shard.Table) // and each partition
			}
			if shard.Quarter > 0 {
				from, to := data.Range(shard.Quarter)
				attach = append(attach, fmt.Sprintf("ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (%d) TO (%d)", shard.Table, name, from, to))
			}
		}
	}
	for _, statements := range [][]string{create, attach, analyze, reroute} {
		if err := execute(ctx, p.admin, statements...); err != nil {
			return nil, err
		}
	}
	return foreign, nil
}

// execute runs each statement in a transaction of its own.
func execute(ctx context.Context, conn *pgconn.PgConn, statements ...string) error {
	for _, sql := range statements {
		if _, err := conn.Exec(ctx, sql).ReadAll(); err != nil {
			return fmt.Errorf("%s: %w", strings.SplitN(sql, " (", 2)[0], err)
		}
	}
	return nil
}
