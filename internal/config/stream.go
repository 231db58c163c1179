package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a small image has no zone files

	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/base/tomlfile"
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

func (c *Config) setStreams(docs map[string]streamDocument) error {
	in, names := keyPath{"streams"}, slices.Sorted(maps.Keys(docs))
	if len(names) > maxStreams {
		return c.source.Invalid(in, "has %d streams", len(names)).Fix("Keep at most %d; one stream's topic can match many devices.", maxStreams)
	}
	if err := c.checkSQLNames(in, names); err != nil {
		return err
	}
	for _, name := range names {
		at, doc := in.With(name), docs[name]
		if i := slices.IndexFunc(c.Tables, func(t tablespec.Table) bool { return sqltree.Same(t.Name, name) }); i >= 0 {
			return c.source.Invalid(at, "has the name of the table on line %d", c.Tables[i].Line).Fix("Rename one of them.")
		}
		s := streamspec.Stream{Name: name, Line: c.source.Line(at)}
		for _, set := range []func(*streamspec.Stream, keyPath, streamDocument) error{c.setSchema, c.setTime, c.setRetention, c.setStreamLabels, c.setSubscription} {
			if err := set(&s, at, doc); err != nil {
				return err
			}
		}
		c.Streams = append(c.Streams, s)
	}
	return nil
}

func (c *Config) setSchema(s *streamspec.Stream, at keyPath, doc streamDocument) error {
	in := at.With("schema")
	names := slices.SortedFunc(maps.Keys(doc.Schema), func(a, b string) int {
		return cmp.Compare(c.source.Place(in.With(a)), c.source.Place(in.With(b)))
	})
	switch {
	case len(names) == 0:
		return c.source.Invalid(at, "has no schema").Fix(`Name its fields and their types, like this: schema = { ts = "TIMESTAMP", pm25 = "DOUBLE" }`)
	case len(names) > event.MaxColumns:
		return c.source.Invalid(in, "has %d columns", len(names)).Fix("Keep at most %d; a column of the type JSON can hold many values.", event.MaxColumns)
	}
	for _, name := range names {
		if name := sqltree.Fold(name); name == catalog.NodeColumn || slices.Contains(catalog.EventColumns, name) {
			return c.source.Invalid(in, "has the column %s, a name that edged keeps for itself", name).Fix("Leave it out, or give the field another name.")
		}
		typ, ok := event.ParseType(doc.Schema[name])
		if !ok {
			return c.source.Invalid(in.With(name), "is %.80q, which is not a type that a stream can hold", doc.Schema[name]).
				Fix("Use BOOLEAN, an integer type such as BIGINT, FLOAT, DOUBLE, DECIMAL(12,2), VARCHAR, JSON, UUID, DATE, TIMESTAMP or TIMESTAMPTZ.")
		}
		s.Schema = append(s.Schema, event.Column{Name: name, Type: typ})
	}
	return c.checkSQLNames(in, names)
}

// column returns the one of a stream's schema that a key names.
func (c *Config) column(s *streamspec.Stream, at keyPath, name string) (event.Column, error) {
	var names []string
	for _, column := range s.Schema {
		if names = append(names, column.Name); sqltree.Same(column.Name, name) {
			return column, nil
		}
	}
	return event.Column{}, c.source.Invalid(at, "names the column %.80q, which is not in the schema", name).Fix("Its columns are %.500s.", strings.Join(names, ", "))
}

var timeUnits = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}

func (c *Config) setTime(s *streamspec.Stream, at keyPath, doc streamDocument) (err error) {
	if s.TimeUnit = timeUnits[doc.TimeUnit]; s.TimeUnit == 0 && c.source.Has(at.With("time_unit")) {
		return c.source.Invalid(at.With("time_unit"), "is %.80q", doc.TimeUnit).Fix(`Set it to "s", "ms", "us" or "ns".`)
	}
	if s.Zone, err = time.LoadLocation(doc.Zone); err != nil || doc.Zone == "Local" {
		return c.source.Invalid(at.With("zone"), "is %.80q, which is not a time zone", doc.Zone).Fix(`Name one like this: zone = "Asia/Shanghai"`)
	}
	if s.Idle, err = c.duration(at.With("idle"), doc.Idle, "15s", "100ms", "3650d"); err != nil {
		return err
	}
	if !c.source.Has(at.With("time")) {
		// A lateness of zero says what holds anyway.
		if lateness, err := c.duration(at.With("lateness"), doc.Lateness, "0s", "0s", "3650d"); err != nil || lateness == 0 {
			return err
		}
		return c.source.Invalid(at.With("lateness"), "has no effect, since events that take the time of their arrival are never late").
			Fix(`Remove it, or name the column that holds their time, like this: time = "ts"`)
	}
	column, err := c.column(s, at.With("time"), doc.Time)
	if err != nil {
		return err
	}
	if !column.Type.IsTime() {
		return c.source.Invalid(at.With("time"), "names the column %s, which is %v", column.Name, column.Type).
			Fix(`Declare it as TIMESTAMP; if the events give it as a number, also set its unit, like this: time_unit = "ms"`)
	}
	s.Time = column.Name
	s.Lateness, err = c.duration(at.With("lateness"), doc.Lateness, "5s", "0s", "3650d")
	return err
}

func (c *Config) setRetention(s *streamspec.Stream, at keyPath, doc streamDocument) (err error) {
	text := *cmp.Or(doc.RetainSize, new("256MB"))
	size, ok := quantity.ParseSize(text)
	if !ok || size < minRetainSize || size > maxRetainSize {
		return c.source.Invalid(at.With("retain_size"), "is %.80q, which is not a size from 1MB to 1TiB", text).
			Fix(`Give a number and a unit such as MB or GB, like this: retain_size = "256MB"`)
	}
	s.RetainSize = int64(size)
	s.Retain, err = c.duration(at.With("retain"), doc.Retain, "7d", "1s", "36500d")
	return err
}

func (c *Config) duration(at keyPath, text *string, otherwise, least, most string) (time.Duration, error) {
	d, ok := quantity.ParseDuration(*cmp.Or(text, &otherwise))
	low, _ := quantity.ParseDuration(least)
	high, _ := quantity.ParseDuration(most)
	if !ok || d < low || d > high {
		return 0, c.source.Invalid(at, "is %.80q, which is not a time from %s to %s", *text, least, most).
			Fix(`Give a number and one of ms, s, m, h and d, like this: %s = %q`, at[len(at)-1], otherwise)
	}
	return d, nil
}

func (c *Config) setStreamLabels(s *streamspec.Stream, at keyPath, doc streamDocument) (err error) {
	if err := c.checkRange(at.With("level"), doc.Level); err != nil {
		return err
	}
	if s.Allow, err = c.allowList(at.With("allow"), doc.Allow); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Columns)) {
		key := at.With("columns", name)
		if _, err := c.column(s, key, name); err != nil {
			return err
		}
		if label := doc.Columns[name]; label.Level == nil && label.Allow == nil {
			return c.source.Invalid(key, "has no level or allow").Fix("Add one, like this: level = 3")
		}
	}
	var t tablespec.Table
	err = c.setColumns(&t, at.With("columns"), doc.Columns)
	s.Level, s.Labels = doc.Level, t.Labels
	return err
}

func (c *Config) setSubscription(s *streamspec.Stream, at keyPath, doc streamDocument) error {
	if !c.source.Has(at.With("mqtt")) {
		for _, key := range []string{"topic", "topic_column", "username", "password_file", "ca"} {
			if c.source.Has(at.With(key)) {
				return c.source.Invalid(at.With(key), "has no effect without a broker").Fix(`Remove it, or name one, like this: mqtt = "tcp://127.0.0.1:1883"`)
			}
		}
		return nil
	}
	for _, file := range []struct {
		key  string
		path *string
	}{{"password_file", &doc.PasswordFile}, {"ca", &doc.CA}} {
		path, e := tomlfile.Slashed(*file.path)
		if *file.path = path; e != nil {
			return c.source.Invalid(at.With(file.key), "%s", e.Cause).Fix("%s", e.Remedy)
		}
	}
	s.Broker = mqtt.Broker{URL: doc.MQTT, Username: doc.Username, PasswordFile: c.beside(doc.PasswordFile), CA: c.beside(doc.CA)}
	if key, e := s.Broker.Flaw(); e != nil {
		return c.Errorf(c.source.Line(at.With(key)), "%s", e.Cause).Fix("%s", e.Remedy)
	}
	if !c.source.Has(at.With("topic")) {
		return c.source.Invalid(at, "has a broker and no topic").Fix(`Add one, like this: topic = "sensors/+/air"`)
	}
	if s.Topic = doc.Topic; !mqtt.IsFilter(s.Topic) {
		return c.source.Invalid(at.With("topic"), "is %.80q, which is not an MQTT topic filter", s.Topic).
			Fix(`Let + stand alone for one level, and # for all the rest, like this: topic = "sensors/+/air/#"`)
	}
	if !c.source.Has(at.With("topic_column")) {
		return nil
	}
	column, err := c.column(s, at.With("topic_column"), doc.TopicColumn)
	if err == nil && !column.Type.IsText() {
		return c.source.Invalid(at.With("topic_column"), "names the column %s, which is %v", column.Name, column.Type).Fix("Declare it as VARCHAR.")
	}
	s.TopicColumn = column.Name
	return err
}

// beside makes a path that is relative to the file absolute.
func (c *Config) beside(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(c.File), path)
}
