package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

const everyStreamKey = `[streams.air]
mqtt = "tls://broker.example"
topic = "sensors/+/air/#"
topic_column = "SOURCE"
username = "edged"
password_file = "secrets/broker"
ca = "/etc/ca.pem"
retain = "1.5d"
retain_size = "2GB"
time = "TS"
time_unit = "ms"
zone = "Asia/Shanghai"
lateness = "1m30s"
idle = "2 h"
level = 1
allow = ["lab"]
schema = { ts = "timestamptz", source = "text", pm25 = "numeric(5,1)" }
columns.ts = { level = 2, allow = ["tag:clinic"] }

[streams.least.schema]
z = "INT"
a = "BOOL"
`

func loadStreams(t *testing.T, dir, text string) *Config {
	t.Helper()
	c, err := load(t, dir, text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAStreamsZoneIsItsNodes(t *testing.T) {
	t.Setenv("TZ", "Europe/Oslo")
	c := loadStreams(t, t.TempDir(), "[streams.a]\nschema = { v = 'INT' }\n[streams.b]\nschema = { v = 'INT' }\nzone = 'UTC'")
	if a, b := c.Streams[0].Zone.String(), c.Streams[1].Zone.String(); a != "Europe/Oslo" || b != "UTC" {
		t.Errorf("the zones are %s and %s", a, b)
	}
}

func TestEveryStreamKeyAndItsDefault(t *testing.T) {
	t.Setenv("TZ", "")
	dir := t.TempDir()
	streams := loadStreams(t, dir, everyStreamKey).Streams
	wants := []streamspec.Stream{{
		Name: "air", Line: 1, Topic: "sensors/+/air/#",
		Broker:   mqtt.Broker{URL: "tls://broker.example", Username: "edged", PasswordFile: dir + "/secrets/broker", CA: "/etc/ca.pem"},
		Declared: labels.Declared{Level: new(privacy.Level(1)), Allow: privacy.List{"lab"}, Labels: []labels.Column{{Column: "ts", Level: new(privacy.Level(2)), Allow: privacy.List{"tag:clinic"}, Line: 18}}},
		Retain:   36 * time.Hour, RetainSize: 2e9, Lateness: 90 * time.Second, Idle: 2 * time.Hour,
	}, {Name: "least", Line: 20, Retain: 7 * 24 * time.Hour, RetainSize: 256e6, Idle: 15 * time.Second}}
	formats := []string{
		"{[{ts TIMESTAMP WITH TIME ZONE} {source VARCHAR} {pm25 DECIMAL(5,1)}] ts source 1ms Asia/Shanghai}",
		"{[{z INTEGER} {a BOOLEAN}]   0s UTC}",
	}
	for i, want := range wants {
		got := streams[i]
		want.Format = got.Format
		if !reflect.DeepEqual(got, want) || fmt.Sprint(got.Format) != formats[i] {
			t.Errorf("got  %+v\nwant %+v\nwith %s", got, want, formats[i])
		}
	}
	if got := loadStreams(t, dir, "streams.s = { time = 't', schema.t = 'DATE' }").Streams[0].Lateness; got != 5*time.Second {
		t.Errorf("the default lateness is %v", got)
	}
}

func TestAStreamsLabels(t *testing.T) {
	c, owner := loadStreams(t, t.TempDir(), everyStreamKey), privacy.Member{Name: "hub", Level: 3}
	air := c.Streams[0].Policy(owner)
	for column, want := range map[string]privacy.Level{"pm25": 1, "ts": 2, catalog.EventTime: 2, catalog.EventArrival: 2} {
		if got := air.Of(column).Level; got != want {
			t.Errorf("%s has the level %d, want %d", column, got, want)
		}
	}
	if got := c.Streams[1].Policy(owner).Label.Level; got != owner.Level {
		t.Errorf("a stream with no level has %d", got)
	}
	wantInvalid(t, c.CheckLevel(0), "line 15: streams.air.level is 1, above this node's level of 0")
	wantInvalid(t, c.CheckLevel(1), "line 18: streams.air.columns.ts.level is 2, above")
}

func TestBadStreams(t *testing.T) {
	const (
		stream = "[streams.s]\nschema = { ts = 'TIMESTAMP', n = 'INT' }\n"
		broker = stream + "mqtt = 'tcp://127.0.0.1'\n"
	)
	many := func(count int, line string) (text string) {
		for i := range count {
			text += fmt.Sprintf(line, i)
		}
		return text
	}
	for _, tc := range []struct{ text, cause, remedy string }{
		{"\n[streams.s]", "line 2: streams.s has no schema", "schema = {"},
		{"[streams.s.schema]\na = 'INT'\nb = 'BLOB'", `line 3: streams.s.schema.b is "BLOB", which is not a type`, "VARCHAR"},
		{"[streams.s.schema]\na = 'INT'\nA = 'INT'", "line 3: streams.s.schema.A differs only in letter case", ""},
		{"[streams.s]\nschema.a = 1", "line 2: streams.s.schema.a must be", ""},
		{"[streams.s]\nschema._Node = 'INT'", "line 2: streams.s.schema has the column _node", "another name"},
		{"[streams.s]\nschema._time = 'INT'", "has the column _time", ""},
		{"[streams.s.schema]\n" + many(1025, "c%d = 'INT'\n"), "line 1: streams.s.schema has 1025 columns", "at most 1024"},
		{many(65, "streams.s%d.schema.a = 'INT'\n"), "has 65 streams", "at most 64"},
		{stream + "[tables.S]\npath = 'a.csv'", "line 1: streams.s has the name of the table on line 3", "Rename"},
		{stream + "retian = '1d'", "line 3: streams.s.retian is an unknown key", "Did you mean retain?"},

		{stream + "time = 'when'", `line 3: streams.s.time names the column "when", which is not in the schema`, "Its columns are ts, n."},
		{stream + "time = ''", "line 3: streams.s.time names", ""},
		{stream + "time = 'n'", "line 3: streams.s.time names the column n, which is INTEGER", "time_unit"},
		{stream + "time_unit = 'seconds'", "line 3: streams.s.time_unit", `"ms"`},
		{stream + "zone = 'Mars/Olympus'", "line 3: streams.s.zone", "Asia/Shanghai"},
		{stream + "zone = 'Local'", "not a time zone", ""},
		{stream + "lateness = '5s'", "line 3: streams.s.lateness has no effect", `time = "ts"`},
		{stream + "time = 'ts'\nlateness = '-1s'", `line 4: streams.s.lateness is "-1s"`, `lateness = "5s"`},
		{stream + "time = 'ts'\nlateness = 5", "line 4: streams.s.lateness must be", ""},
		{stream + "idle = '0s'", "line 3: streams.s.idle", ""},
		{stream + "retain = '7'", `line 3: streams.s.retain is "7", which is not a time`, `retain = "7d"`},
		{stream + "retain = '1 week'", "line 3: streams.s.retain", ""},
		{stream + "retain = '999999999d'", "from 1s to 36500d", ""},
		{stream + "retain_size = '1kB'", "line 3: streams.s.retain_size", "256MB"},
		{stream + "retain_size = '2TiB'", "from 1MB to 1TiB", ""},

		{stream + "level = 10", "line 3: streams.s.level", "0 to 9"},
		{stream + "allow = ['*']", "line 3: streams.s.allow", ""},
		{stream + "columns.gone.level = 1", `line 3: streams.s.columns.gone names the column "gone", which is not in the schema`, "ts, n"},
		{stream + "[streams.s.columns.n]", "line 3: streams.s.columns.n has no level or allow", ""},
		{stream + "columns.n.type = 'TEXT'", "line 3: streams.s.columns.n.type is an unknown key", ""},

		{stream + "topic = 'a'", "line 3: streams.s.topic has no effect without a broker", "mqtt = "},
		{broker, "line 1: streams.s has a broker and no topic", ""},
		{broker + "topic = 'a/#/b'", "line 4: streams.s.topic", "stand alone"},
		{broker + "topic = 'a+'", "not an MQTT topic filter", ""},
		{broker + "topic = ''", "not an MQTT topic filter", ""},
		{broker + "topic = 'a'\ntopic_column = 'n'", "line 5: streams.s.topic_column names the column n, which is INTEGER", "VARCHAR"},
		{broker + "topic = 'a'\ntopic_column = 'x'", "line 5: streams.s.topic_column", ""},
		{broker + "ca = 'ca.pem'", "line 4: a CA is given for a broker that is reached without TLS", "tls://"},
		{broker + `username = "a\nb"`, "line 4: the user name", ""},
		{stream + "mqtt = '127.0.0.1:1883'", "line 3: the broker's URL is not", "tcp://"},
		{stream + "mqtt = 'ws://127.0.0.1'", "line 3: the broker's URL is not", ""},
		{stream + "mqtt = 'tcp://127.0.0.1:70000'", "line 3: the broker's URL is not", ""},
		{stream + "mqtt = 'tcp://me:hunter2@127.0.0.1'", "line 3: the broker's URL has a user name or a password", "in a file"},
	} {
		t.Run(tc.cause, func(t *testing.T) {
			_, err := load(t, t.TempDir(), tc.text)
			wantInvalid(t, err, FileName, tc.cause, tc.remedy)
			if strings.Contains(err.Error(), "hunter2") {
				t.Error("the error has the password")
			}
		})
	}
}
