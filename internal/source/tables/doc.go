// Package tables is a node's tables: it finds their files, watches them, and loads them into the engine.
//
// A [Set] holds a version of each table: its rows as its files were at one moment.
// Every query looks at the files first, and so does an idle node every two seconds.
// Any change loads all the table's files into a new version, while the scans that
// have pinned the old one go on reading it.
//
// Text and SQLite files are read twice, a row at a time. Package tabular learns their
// layout and types from the first pass, and on the second writes clean CSV through a pipe
// into a table of DuckDB's. Parquet is read where it lies, and cached if there is room.
//
// Other programs write the files, and take no lock. So a log is read as far as it went when
// it was listed, a last row counts once its writer has finished (history.go), a file that
// is saved anew in place is waited for (rewrite.go), and a load that a write spoils is repeated.
//
// A table that cannot be read is unavailable, never empty. Every member is told why, in
// words that quote no path, line or value; the detail is for the owner alone.
package tables
