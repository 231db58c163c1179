package pgwire

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a small image has no zone files

	"github.com/edged/edged/internal/base/version"
)

// settings holds a value for each of knownSettings, by name. It is copied to be changed, so savepoints can share it.
type settings map[string]string

type setting struct {
	name, initial string
	// reported says that the client is told of it at the start, and of each change.
	reported bool
	// take returns a value as SHOW will give it, and whether edged can honour it.
	// Without it, only the initial value is taken.
	take func(value string) (string, bool)
	// wants says what take accepts.
	wants string
}

const (
	zoneSetting      = "TimeZone"
	partialSetting   = "edged.allow_partial"
	timeoutSetting   = "statement_timeout"
	isolationSetting = "transaction_isolation"
	userSetting      = "session_authorization"
	databaseSetting  = "edged.database"

	readCommitted = "read committed"
	noSnapshots   = "read committed, since each query sees the files as they are then"
	// maxName is the most bytes in a name, and in a setting's value.
	maxName = 255
)

// knownSettings are all that a client may name. One that could change an answer is honoured or refused, never ignored.
var knownSettings = slices.Concat([]setting{
	{name: "application_name", reported: true, take: anyValue},
	{name: "bytea_output", initial: "hex"},
	{name: "client_encoding", initial: "UTF8", reported: true, take: takeEncoding, wants: "UTF8"},
	{name: "DateStyle", initial: "ISO, YMD", reported: true, take: takeDateStyle, wants: "ISO"},
	{name: "default_transaction_isolation", initial: readCommitted, take: takeIsolation, wants: noSnapshots},
	{name: "default_transaction_read_only", initial: "on", reported: true, take: staysOn, wants: "on or off"},
	{name: partialSetting, initial: "off", take: takeBool, wants: "on or off"},
	{name: databaseSetting},
	{name: "extra_float_digits", initial: "1", take: oneOf("1", "2", "3"), wants: "1 to 3, since floats are sent exactly"},
	{name: "in_hot_standby", initial: "off", reported: true},
	{name: "integer_datetimes", initial: "on", reported: true},
	{name: "IntervalStyle", initial: "postgres", reported: true},
	{name: "is_superuser", initial: "off", reported: true},
	{name: "max_identifier_length", initial: strconv.Itoa(maxName)},
	{name: "max_index_keys", initial: "32"},
	{name: "search_path", initial: "public", take: takeSearchPath, wants: "a path with public, which holds all the tables"},
	{name: "server_encoding", initial: "UTF8", reported: true},
	{name: "server_version", initial: "15.0 (edged " + version.String() + ")", reported: true},
	{name: "server_version_num", initial: "150000"},
	{name: userSetting, reported: true},
	{name: "standard_conforming_strings", initial: "on", reported: true, take: takeOn, wants: "on"},
	{name: timeoutSetting, initial: "0", take: takeTimeout, wants: "a time such as 500ms, 30s or 5min"},
	{name: zoneSetting, reported: true, take: takeZone, wants: "a name such as UTC or Asia/Shanghai, or whole hours"},
	{name: isolationSetting, initial: readCommitted, take: takeIsolation, wants: noSnapshots},
	{name: "transaction_read_only", initial: "on", take: staysOn, wants: "on or off"},
}, withoutEffect("client_min_messages=notice", "idle_in_transaction_session_timeout=0", "jit=off", "lock_timeout=0", "synchronous_commit=on", "work_mem=4MB"))

// withoutEffect returns settings that could change no answer, and that are only remembered.
func withoutEffect(pairs ...string) (list []setting) {
	for _, pair := range pairs {
		name, initial, _ := strings.Cut(pair, "=")
		list = append(list, setting{name: name, initial: initial, take: anyValue})
	}
	return list
}

func findSetting(name string) (setting, error) {
	if i := slices.IndexFunc(knownSettings, func(s setting) bool { return strings.EqualFold(s.name, name) }); i >= 0 {
		return knownSettings[i], nil
	}
	return setting{}, failure(noSetting, "edged has no setting %.80q", name).hint("SHOW ALL lists those that it has.")
}

// accept returns a value as it is kept, given the one in force.
func (s setting) accept(value, now string) (string, error) {
	switch {
	case len(value) > maxName || field(value) != value:
		return "", failure(badValue, "the value of %s is not text of at most %d bytes", s.name, maxName)
	case value == now || s.take == nil && strings.EqualFold(value, now):
		return now, nil
	case s.take == nil:
		return "", failure(unsupported, "%s cannot be changed from %s", s.name, now)
	}
	kept, ok := s.take(value)
	if !ok {
		return "", failure(badValue, "edged cannot honour %s = %q", s.name, value).hint("It takes %s.", s.wants)
	}
	return kept, nil
}

func (s settings) with(name, value string) settings {
	s = maps.Clone(s)
	s[name] = value
	return s
}

// option matches one of the startup message's options, in which a backslash hides a space.
var option, escaped = regexp.MustCompile(`^\s*(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)\s*`), regexp.MustCompile(`\\(.)`)

// startingSettings applies a startup message's parameters.
func startingSettings(params map[string]string, zone string) (settings, error) {
	all := settings{}
	for _, s := range knownSettings {
		all[s.name] = s.initial
	}
	all[zoneSetting] = zone
	all[userSetting] = field(params["user"])
	all[databaseSetting] = field(cmp.Or(params["database"], params["user"]))
	var asked [][2]string
	for rest := strings.TrimSpace(params["options"]); rest != ""; {
		m := option.FindStringSubmatch(rest)
		if m == nil {
			return all, failure(syntaxError, "the options have %.80q", rest).hint("Write each as -c name=value.")
		}
		asked = append(asked, [2]string{strings.ReplaceAll(m[1], "-", "_"), escaped.ReplaceAllString(m[2], "$1")})
		rest = rest[len(m[0]):]
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if name != "user" && name != "database" && name != "options" {
			asked = append(asked, [2]string{name, params[name]})
		}
	}
	for _, pair := range asked {
		s, err := findSetting(pair[0])
		if err == nil {
			all[s.name], err = s.accept(pair[1], all[s.name])
		}
		if err != nil {
			return all, err
		}
	}
	return all, nil
}

func anyValue(value string) (string, bool) { return value, true }

func oneOf(values ...string) func(string) (string, bool) {
	return func(value string) (string, bool) { return value, slices.Contains(values, value) }
}

func takeBool(value string) (string, bool) {
	switch strings.ToLower(value) {
	case "on", "true", "t", "yes", "1":
		return "on", true
	case "off", "false", "f", "no", "0":
		return "off", true
	}
	return "", false
}

func takeOn(value string) (string, bool) {
	value, _ = takeBool(value)
	return value, value == "on"
}

// staysOn lets a driver ask to write, since a write is refused in its turn.
func staysOn(value string) (string, bool) {
	_, ok := takeBool(value)
	return "on", ok
}

// takeEncoding takes SQL_ASCII too, which asks for the bytes as they are.
func takeEncoding(value string) (string, bool) {
	switch strings.NewReplacer("-", "", "_", "", "'", "").Replace(strings.ToUpper(value)) {
	case "UTF8", "UNICODE":
		return "UTF8", true
	case "SQLASCII":
		return "SQL_ASCII", true
	}
	return "", false
}

var dateStyle = regexp.MustCompile(`^ISO(?:\s*,\s*(YMD|MDY|DMY))?$`)

// takeDateStyle takes any order, which matters only to forms of date that DuckDB does not read.
func takeDateStyle(value string) (string, bool) {
	m := dateStyle.FindStringSubmatch(strings.ToUpper(value))
	if m == nil {
		return "", false
	}
	return "ISO, " + cmp.Or(m[1], "YMD"), true
}

func takeIsolation(value string) (string, bool) {
	return oneOf(readCommitted, "read uncommitted")(strings.ToLower(value))
}

func takeSearchPath(value string) (string, bool) {
	return value, slices.ContainsFunc(strings.Split(value, ","), func(schema string) bool { return strings.EqualFold(strings.Trim(schema, `" `), "public") })
}

var (
	timeout   = regexp.MustCompile(`^(\d{1,10}(?:\.\d+)?)\s*(|ms|s|min|h|d)$`)
	timeUnits = map[string]float64{"": 1, "ms": 1, "s": 1e3, "min": 60e3, "h": 3600e3, "d": 86400e3}
)

func milliseconds(value string) (float64, bool) {
	m := timeout.FindStringSubmatch(value)
	if m == nil {
		return 0, false
	}
	count, _ := strconv.ParseFloat(m[1], 64)
	return count * timeUnits[m[2]], count*timeUnits[m[2]] <= math.MaxInt32
}

func takeTimeout(value string) (string, bool) {
	_, ok := milliseconds(value)
	return value, ok
}

func (s settings) timeout() time.Duration {
	ms, _ := milliseconds(s[timeoutSetting])
	return time.Duration(ms * float64(time.Millisecond))
}

// A bare number counts hours east of Greenwich. Any other offset counts west, as in POSIX and in the names under Etc.
var (
	hoursWest = regexp.MustCompile(`^(?i:GMT|UTC)?([+-]\d\d?)(?::00)?$`)
	zoneName  = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)
)

func takeZone(value string) (string, bool) {
	east, err := strconv.Atoi(value)
	if m := hoursWest.FindStringSubmatch(value); err != nil && m != nil {
		east, err = strconv.Atoi(m[1])
		east = -east
	}
	switch {
	case strings.EqualFold(value, "UTC") || err == nil && east == 0:
		value = "UTC"
	case err == nil && east > 0:
		value = "Etc/GMT" + strconv.Itoa(-east)
	case err == nil:
		value = "Etc/GMT+" + strconv.Itoa(-east)
	}
	if !zoneName.MatchString(value) || value == "Local" {
		return "", false
	}
	_, err = time.LoadLocation(value)
	return value, err == nil
}
