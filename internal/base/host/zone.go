package host

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a small image has no zone files

	"github.com/edged/edged/internal/base/fault"
)

// ZoneRemedy mends any zone that cannot be used.
const ZoneRemedy = "Set TZ to a name such as Asia/Shanghai, or unset it and run `timedatectl set-timezone Asia/Shanghai`."

// Zone returns the machine's time zone as the C library reads it. Go by itself takes UTC for
// a POSIX rule, and for what it cannot read. The zone's name is its setting, or what its file is called.
func Zone() (*time.Location, error) {
	setting, isSet := os.LookupEnv("TZ")
	if !isSet {
		return systemZone("/etc/localtime")
	}
	name := strings.TrimPrefix(setting, ":")
	switch {
	case name == "":
		return time.UTC, nil
	case name == "/etc/localtime" || name == "localtime":
		return systemZone("/etc/localtime")
	case filepath.IsAbs(name):
		return zoneFile(name)
	}
	if zone, err := time.LoadLocation(plainZoneName(name)); err == nil && name != "Local" {
		return zone, nil
	}
	if zone, ok := posixZone(name); ok {
		return zone, nil
	}
	return nil, fault.New(fault.Invalid, "TZ is %.80q, which is not a time zone", setting).Fix(ZoneRemedy)
}

// systemZone is UTC on a machine that has been given no zone.
func systemZone(path string) (*time.Location, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return time.UTC, nil
	}
	return zoneFile(path)
}

func zoneFile(path string) (*time.Location, error) {
	name := path
	if target, err := os.Readlink(path); err == nil && !strings.Contains(path, "zoneinfo/") {
		name = target
	}
	_, inDatabase, named := strings.Cut(name, "zoneinfo/")
	if named {
		name = plainZoneName(inDatabase)
	}
	var zone *time.Location
	data, err := os.ReadFile(path)
	if err == nil {
		zone, err = time.LoadLocationFromTZData(name, data)
	} else if named && errors.Is(err, fs.ErrNotExist) {
		// The link can outlast the zone files.
		zone, err = time.LoadLocation(name)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "the time zone in %s cannot be read: %v", path, fault.Reason(err)).Fix(ZoneRemedy)
	}
	return zone, nil
}

func plainZoneName(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, "posix/"), "right/")
}

// posixZone reads a rule such as CST-8. Go parses one only as the footer of a zone
// file (RFC 8536), and falls back on the file's first type of time if it cannot.
func posixZone(rule string) (*time.Location, bool) {
	const fallback = "?"
	header := slices.Concat([]byte("TZif2"), make([]byte, 15+4*4))
	header = binary.BigEndian.AppendUint32(header, 1)
	header = binary.BigEndian.AppendUint32(header, uint32(len(fallback)+1))
	block := slices.Concat(header, make([]byte, 6), []byte(fallback+"\x00"))
	zone, err := time.LoadLocationFromTZData(rule, slices.Concat(block, block, []byte("\n"+rule+"\n")))
	if err != nil {
		return nil, false
	}
	abbreviation, _ := time.Now().In(zone).Zone()
	return zone, abbreviation != fallback
}
