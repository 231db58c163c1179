// Package bench runs queries derived from TPC-H on edged and on postgres_fdw, over the
// same shaped links, and checks every answer.
//
// Five sites hold the data, as a layout says, and the client is on the fifth. edged is told
// nothing of the links. All sites and the shaper share this machine's cores, so the systems
// take turns, and one's servers are down while the other is measured. It needs root, a TUN
// device, and Debian's postgresql (15 or later) and util-linux.
//
// layout.go has each site's tables and each link's delay and rate. postgres.go and federation.go
// have PostgreSQL's settings, and baseline.go its tunings.
//
// # What is measured
//
//   - Time runs from sending the query to its last row. The best of the runs after a warm-up
//     counts, and edged's warm-up is reported too. Connections, statistics and plans may be
//     warm. Results, intermediates and other sites' rows may not be cached.
//   - Traffic is the IP packets on all links during the best run, with headers, acknowledgements
//     and edged's gossip. It leaves out set-up: edged's first probes of its links, its proofs
//     of how tables are sharded, and PostgreSQL's ANALYZE.
//   - Memory is each daemon's peak RSS, before the ablations.
//   - The floor is one DuckDB's time with all the data, plus one direct round trip to the
//     farthest site needed. A detour can undercut it.
//
// Every run's answer is compared with one DuckDB's, by [tpch.Reference]. A query that is stopped
// at the time limit counts with the time until then, as a lower bound. For edged that is a failure.
//
// # The baseline
//
// Each site has a PostgreSQL with indexes on the primary and foreign keys, and every table is
// analysed, the foreign ones too. Each query counts with the best of three tunings, at the best of
// the layout's coordinators. A tuning is dropped if it gives a plan already tried, or if its
// warm-up is far behind the best.
//
// # Ablations
//
// These are the same daemons, with a part of the planner switched off for the query. no-placement
// ships everything to the client's node, no-links is blind to the links' delays and rates, and
// no-reductions orders and places joins but reduces nothing.
//
// # Targets
//
// Each run says whether these hold. A missed target does not fail it, as a wrong answer does.
//
//   - The geometric mean is at least 5 times as fast as postgres_fdw's.
//   - On Silos no query is slower, and the traffic is at most a fifth.
//   - With --labels, labels that forbid nothing add under 5%.
//   - With --memory-limit, each daemon peaks under 512 MiB.
package bench
