package job

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/privacy"
)

// Load reads a job file of at most 1 MiB, and resolves all that it holds. Its
// paths are relative to it. It may leave out the input and the output, so call
// [Spec.Resolve] once the flags are applied. An error gives its line.
func Load(path string) (Spec, error) {
	text, err := tomlfile.Read(path)
	if err != nil {
		return Spec{}, fault.New(fault.Invalid, "cannot read the job file: %v", err).Fix("Name a TOML file of at most 1 MiB that this user can read.")
	}
	var doc document
	file, err := tomlfile.Decode(path, text, schema, &doc)
	if err != nil {
		return Spec{}, err
	}
	r := reader{File: file, dir: filepath.Dir(path)}
	spec := r.spec(doc).withDefaults()
	if m := cmp.Or(r.first, spec.check(len(doc.Stages) > 0)); m != nil {
		return Spec{}, file.Invalid(m.key, "%s", m.predicate).Fix("%s", m.remedy)
	}
	return spec, nil
}

// reader turns a document into a Spec. It notes only what the Spec could not
// show, such as a zero that would pass for an unset key.
type reader struct {
	*tomlfile.File
	dir   string
	first *keyError
}

func (r *reader) note(m *keyError) { r.first = cmp.Or(r.first, m) }

func (r *reader) spec(doc document) Spec {
	s := Spec{
		Input: r.path(key{"input"}, doc.Input), Output: r.path(key{"output"}, doc.Output),
		Level: doc.Level, Attempts: r.count(key{"attempts"}, doc.Attempts), Follow: doc.Follow,
		Cut: r.cut(doc.Split), Grid: r.grid(),
	}
	if r.Has(key{"allow"}) {
		s.Allow = append(privacy.List{}, doc.Allow...)
	}
	if top := r.stageKey(nil); top != nil && len(doc.Stages) > 0 {
		r.note(badKey(top, "is at the top of a file that has [[stages]]").fix("Move it into the stage that it is for."))
	} else if top != nil {
		s.Stages = []Stage{r.stage(nil, doc.stageDocument)}
	}
	for i, stage := range doc.Stages {
		s.Stages = append(s.Stages, r.stage(key{"stages"}.Item(i), stage))
	}
	if at := (key{"gather"}); r.Has(at) {
		s.Gather = &Gather{File: doc.Gather.File, Header: doc.Gather.Header}
		if r.stageKey(at) != nil {
			s.Gather.Stage = new(r.stage(at, doc.Gather.stageDocument))
		}
	}
	return s
}

// stageKey returns one of a stage's keys that a section sets, or nil.
func (r *reader) stageKey(section key) key {
	for _, k := range stageKeys {
		if at := section.With(k.Name()); r.Has(at) {
			return at
		}
	}
	return nil
}

func (r *reader) stage(at key, doc stageDocument) Stage {
	s := Stage{
		Name: doc.Name, Command: doc.Command, Wasm: r.path(at.With("wasm"), doc.Wasm), Args: doc.Args,
		Timeout:   r.duration(at.With("timeout"), doc.Timeout, doc.Wasm == ""),
		Memory:    r.size(at.With("memory"), doc.Memory),
		MaxOutput: r.size(at.With("max_output"), doc.MaxOutput),
	}
	at, need := at.With("require"), doc.Require
	s.Require = Require{
		Tags: need.Tags, Arch: need.Arch, Memory: r.size(at.With("memory"), need.Memory),
		MaxDelay: r.duration(at.With("max_delay"), need.MaxDelay, false), MinSpeed: need.MinSpeed, MinShare: need.MinShare,
	}
	if !isShare(need.MinShare) {
		r.note(badShare(at, need.MinShare))
	} else if need.MinShare == 0 && r.Has(at.With("min_share")) {
		s.Require.MinShare = AnyShare
	}
	return s
}

func (r *reader) cut(doc splitDocument) *partition.Cut {
	const ways = `Set by to "file", "lines" or "csv".`
	at := key{"split"}
	cut := partition.Cut{CSV: doc.By == "csv", Size: r.size(at.With("size"), doc.Size), Records: r.count(at.With("records"), doc.Records)}
	switch {
	case !r.Has(at):
	case r.Has(key{"grid"}):
		r.note(badKey(at, "cannot go with a grid").fix("Remove one of them."))
	case doc.By == "lines" || doc.By == "csv":
		return &cut
	case !r.Has(at.With("by")):
		r.note(badKey(at, "does not say how to split").fix(ways))
	case doc.By != "file":
		r.note(badKey(at.With("by"), "is %.80q", doc.By).fix(ways))
	case cut != partition.Cut{}:
		r.note(badKey(at.With("by"), `is "file", so size and records would have no effect`).fix(`Remove them, or split by "lines" or "csv".`))
	}
	return nil
}

func (r *reader) grid() (axes []partition.Axis) {
	if at := (key{"grid"}); r.Has(at) && len(r.Lists) == 0 {
		r.note(badKey(at, "has no parameters").fix("Add one, like this: rate = [0.1, 0.2]"))
	}
	for _, list := range r.Lists {
		axis := partition.Axis{Name: list.Path[len(list.Path)-1]}
		for _, v := range list.Values {
			if v.Bare {
				v.Text = asJSON(v.Text)
			}
			axis.Values = append(axis.Values, partition.Setting{Name: axis.Name, Value: v.Text, Quoted: !v.Bare})
		}
		axes = append(axes, axis)
	}
	return axes
}

// asJSON respells a number only as far as JSON needs, so 1.0 and 1e-3 stay.
func asJSON(text string) string {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	return strings.TrimPrefix(strings.ReplaceAll(text, "_", ""), "+")
}

func (r *reader) path(at key, path string) string {
	path, e := tomlfile.Slashed(path)
	switch {
	case e != nil:
		r.note(badKey(at, "%s", e.Cause).fix("%s", e.Remedy))
	case !r.Has(at) || filepath.IsAbs(path):
		return path
	case path == "":
		r.note(badKey(at, "is empty").fix("Give a path, or remove the key."))
	case strings.HasPrefix(path, "~/"):
		r.note(badKey(at, "starts with ~, which only a shell expands").fix("Write the folder out in full."))
	case strings.Contains(path, "://"):
		r.note(badKey(at, "is a URL").fix("Name a path on this machine."))
	}
	return filepath.Join(r.dir, path)
}

func (r *reader) count(at key, n int) int {
	if n == 0 && r.Has(at) {
		r.note(badKey(at, "is 0").fix("Set it to 1 or more, or remove it."))
	}
	return n
}

func (r *reader) size(at key, text string) int64 {
	size, ok := quantity.ParseSize(text)
	if r.Has(at) && (!ok || size < 1) {
		r.note(badKey(at, "is %.80q, which is not a size", text).fix(`Give a number above zero and a unit such as kB, MB, MiB or GiB, like "64MB".`))
	}
	return int64(min(size, 1<<62))
}

func (r *reader) duration(at key, text string, mayBeZero bool) time.Duration {
	d, err := time.ParseDuration(text)
	if r.Has(at) && (err != nil || d == 0 && !mayBeZero) {
		r.note(badKey(at, "is %.80q, which is not a time above zero", text).fix(`Give a number and one of ms, s, m and h, like "30s".`))
	}
	return d
}
