package config

import "github.com/edged/edged/internal/tomlfile"

type keyPath = tomlfile.Path

var schema = tomlfile.Section("",
	tomlfile.Setting("listen", tomlfile.Text, `"0.0.0.0:7420"`),
	tomlfile.Setting("peers", tomlfile.Texts, `["192.0.2.7:7420"]`),
	tomlfile.Setting("advertise", tomlfile.Texts, `["192.0.2.9:7420"]`),
	tomlfile.Setting("mdns", tomlfile.Bool, `false`),
	tomlfile.Setting("memory_limit", tomlfile.Text, `"256MB"`),
	tomlfile.Section("links", tomlfile.Section(tomlfile.AnyName, tomlfile.Setting("rate", tomlfile.Text, `"5Mbit"`))),
	tomlfile.Section("tables", tomlfile.Section(tomlfile.AnyName,
		tomlfile.Setting("path", tomlfile.Text, `"visits/*.csv"`),
		tomlfile.Setting("nulls", tomlfile.Texts, `["NA"]`),
		tomlfile.Setting("delimiter", tomlfile.Text, `";"`),
		tomlfile.Setting("decimal", tomlfile.Text, `","`),
		tomlfile.Setting("encoding", tomlfile.Text, `"latin-1"`),
		tomlfile.Setting("skip", tomlfile.Integer, `2`),
		tomlfile.Setting("header", tomlfile.Bool, `false`),
		tomlfile.Setting("date_format", tomlfile.Text, `"%d/%m/%Y"`),
		tomlfile.Setting("level", tomlfile.Integer, `1`),
		tomlfile.Setting("allow", tomlfile.Texts, `["tag:clinic", "lab"]`),
		tomlfile.Setting("replica", tomlfile.Text, `"north"`),
		tomlfile.Section("columns", tomlfile.Section(tomlfile.AnyName,
			tomlfile.Setting("type", tomlfile.Text, `"VARCHAR"`),
			tomlfile.Reserved("level"), tomlfile.Reserved("allow"))),
		tomlfile.Reserved("release"), tomlfile.Reserved("table"))),
	tomlfile.Section("offload", tomlfile.Setting("slots", tomlfile.Integer, `2`)),
	tomlfile.Section("commands", tomlfile.Section(tomlfile.AnyName,
		tomlfile.Setting("run", tomlfile.Texts, `["tesseract", "stdin", "stdout"]`),
		tomlfile.Setting("timeout", tomlfile.Text, `"2m"`),
		tomlfile.Setting("level", tomlfile.Integer, `1`),
		tomlfile.Setting("allow", tomlfile.Texts, `["tag:clinic", "lab"]`))),
	tomlfile.Reserved("streams"), tomlfile.Reserved("http_listen"), tomlfile.Reserved("pg_listen"),
)
