package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a small image has no zone files

	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

const (
	maxStreams    = 64
	minRetainSize = 1e6
	maxRetainSize = 1 << 40
)

type streamDocument struct {
	MQTT         string
	Topic        string
	TopicColumn  string `toml:"topic_column"`
	Username     string
	PasswordFile string `toml:"password_file"`
	CA           string
	Level        *privacy.Level
	Allow        *[]string
	Columns      map[string]columnDocument
	Retain       *string
	RetainSize   *string `toml:"retain_size"`
	Time         string
	TimeUnit     string `toml:"time_unit"`
	Zone         string
	Lateness     *string
	Idle         *string
	Schema       map[string]string
}

func readStreams(section key, docs map[string]streamDocument, tables []tablespec.Table) (streams []streamspec.Stream, err error) {
	names := slices.Sorted(maps.Keys(docs))
	if len(names) > maxStreams {
		return nil, section.invalid("has %d streams", len(names)).Fix("Keep at most %d; one stream's topic can match many devices.", maxStreams)
	}
	if err := section.checkSQLNames(names); err != nil {
		return nil, err
	}
	for _, name := range names {
		at := section.with(name)
		if i := slices.IndexFunc(tables, func(t tablespec.Table) bool { return sqltree.Same(t.Name, name) }); i >= 0 {
			return nil, at.invalid("has the name of the table on line %d", tables[i].Line).Fix("Rename one of them.")
		}
		r := streamReader{at: at, doc: docs[name], stream: streamspec.Stream{Name: name, Line: at.line()}}
		for _, read := range []func() error{r.readSchema, r.readTime, r.readRetention, r.readLabels, r.readSubscription} {
			if err := read(); err != nil {
				return nil, err
			}
		}
		streams = append(streams, r.stream)
	}
	return streams, nil
}

// streamReader fills in a stream from its section. The schema comes first, since other keys name its columns.
type streamReader struct {
	at     key
	doc    streamDocument
	stream streamspec.Stream
}

func (r *streamReader) readSchema() error {
	s, at, doc := &r.stream, r.at, r.doc
	in := at.with("schema")
	names := slices.SortedFunc(maps.Keys(doc.Schema), func(a, b string) int {
		return cmp.Compare(in.source.Place(in.path.With(a)), in.source.Place(in.path.With(b)))
	})
	switch {
	case len(names) == 0:
		return at.invalid("has no schema").Fix(`Name its fields and their types, like this: schema = { ts = "TIMESTAMP", pm25 = "DOUBLE" }`)
	case len(names) > event.MaxColumns:
		return in.invalid("has %d columns", len(names)).Fix("Keep at most %d; a column of the type JSON can hold many values.", event.MaxColumns)
	}
	for _, name := range names {
		if name := sqltree.Fold(name); name == catalog.NodeColumn || name == catalog.EventTime || name == catalog.EventOffset {
			return in.invalid("has the column %s, a name that edged keeps for itself", name).Fix("Leave it out, or give the field another name.")
		}
		typ, ok := event.ParseType(doc.Schema[name])
		if !ok {
			return in.with(name).invalid("is %.80q, which is not a type that a stream can hold", doc.Schema[name]).
				Fix("Use BOOLEAN, an integer type such as BIGINT, FLOAT, DOUBLE, DECIMAL(12,2), VARCHAR, JSON, UUID, DATE, TIMESTAMP or TIMESTAMPTZ.")
		}
		s.Schema = append(s.Schema, event.Column{Name: name, Type: typ})
	}
	return in.checkSQLNames(names)
}

// column returns the one of a stream's schema that a key names.
func (r *streamReader) column(at key, name string) (event.Column, error) {
	var names []string
	for _, column := range r.stream.Schema {
		names = append(names, column.Name)
		if sqltree.Same(column.Name, name) {
			return column, nil
		}
	}
	return event.Column{}, at.invalid("names the column %.80q, which is not in the schema", name).Fix("Its columns are %.500s.", strings.Join(names, ", "))
}

var timeUnits = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

func (r *streamReader) readTime() (err error) {
	s, at, doc := &r.stream, r.at, r.doc
	s.TimeUnit = timeUnits[doc.TimeUnit]
	if s.TimeUnit == 0 && at.with("time_unit").isSet() {
		return at.with("time_unit").invalid("is %.80q", doc.TimeUnit).Fix(`Set it to "s", "ms", "us" or "ns".`)
	}
	s.Zone, err = time.LoadLocation(doc.Zone)
	if err != nil || doc.Zone == "Local" {
		return at.with("zone").invalid("is %.80q, which is not a time zone", doc.Zone).Fix(`Name one like this: zone = "Asia/Shanghai"`)
	}
	if doc.Zone == "" {
		s.Zone, err = host.Zone()
	}
	if err != nil {
		return err
	}
	s.Idle, err = at.with("idle").duration(doc.Idle, "15s", "100ms", "3650d")
	if err != nil {
		return err
	}
	if !at.with("time").isSet() {
		// A lateness of zero says what holds anyway.
		if lateness, err := at.with("lateness").duration(doc.Lateness, "0s", "0s", "3650d"); err != nil || lateness == 0 {
			return err
		}
		return at.with("lateness").invalid("has no effect, since events that take the time of their arrival are never late").
			Fix(`Remove it, or name the column that holds their time, like this: time = "ts"`)
	}
	column, err := r.column(at.with("time"), doc.Time)
	if err != nil {
		return err
	}
	if !column.Type.IsTime() {
		return at.with("time").invalid("names the column %s, which is %v", column.Name, column.Type).
			Fix(`Declare it as TIMESTAMP; if the events give it as a number, also set its unit, like this: time_unit = "ms"`)
	}
	s.Time = column.Name
	s.Lateness, err = at.with("lateness").duration(doc.Lateness, "5s", "0s", "3650d")
	return err
}

func (r *streamReader) readRetention() (err error) {
	s, at, doc := &r.stream, r.at, r.doc
	text := *cmp.Or(doc.RetainSize, new("256MB"))
	size, ok := quantity.ParseSize(text)
	if !ok || size < minRetainSize || size > maxRetainSize {
		return at.with("retain_size").invalid("is %.80q, which is not a size from 1MB to 1TiB", text).
			Fix(`Give a number and a unit such as MB or GB, like this: retain_size = "256MB"`)
	}
	s.RetainSize = int64(size)
	s.Retain, err = at.with("retain").duration(doc.Retain, "7d", "1s", "36500d")
	return err
}

func (r *streamReader) readLabels() (err error) {
	s, at, doc := &r.stream, r.at, r.doc
	s.Level = doc.Level
	s.Allow, err = at.label(doc.Level, doc.Allow)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Columns)) {
		column := at.with("columns", name)
		if _, err := r.column(column, name); err != nil {
			return err
		}
		if !doc.Columns[name].hasLabel() {
			return column.invalid("has no level or allow").Fix("Add one, like this: level = 3")
		}
	}
	_, s.Labels, err = readColumns(at.with("columns"), doc.Columns)
	return err
}

func (r *streamReader) readSubscription() error {
	s, at, doc := &r.stream, r.at, r.doc
	if !at.with("mqtt").isSet() {
		for _, name := range []string{"topic", "topic_column", "username", "password_file", "ca"} {
			if at.with(name).isSet() {
				return at.with(name).invalid("has no effect without a broker").Fix(`Remove it, or name one, like this: mqtt = "tcp://127.0.0.1:1883"`)
			}
		}
		return nil
	}
	passwordFile, err := at.with("password_file").slashed(doc.PasswordFile)
	if err != nil {
		return err
	}
	ca, err := at.with("ca").slashed(doc.CA)
	if err != nil {
		return err
	}
	s.Broker = mqtt.Broker{URL: doc.MQTT, Username: doc.Username, PasswordFile: at.absolute(passwordFile), CA: at.absolute(ca)}
	if name, e := s.Broker.Flaw(); e != nil {
		return errorAt(at.file, at.with(name).line(), "%s", e.Cause).Fix("%s", e.Remedy)
	}
	if !at.with("topic").isSet() {
		return at.invalid("has a broker and no topic").Fix(`Add one, like this: topic = "sensors/+/air"`)
	}
	s.Topic = doc.Topic
	if !mqtt.IsFilter(s.Topic) {
		return at.with("topic").invalid("is %.80q, which is not an MQTT topic filter", s.Topic).
			Fix(`Let + stand alone for one level, and # for all the rest, like this: topic = "sensors/+/air/#"`)
	}
	if !at.with("topic_column").isSet() {
		return nil
	}
	column, err := r.column(at.with("topic_column"), doc.TopicColumn)
	if err == nil && !column.Type.IsText() {
		return at.with("topic_column").invalid("names the column %s, which is %v", column.Name, column.Type).Fix("Declare it as VARCHAR.")
	}
	s.TopicColumn = column.Name
	return err
}
