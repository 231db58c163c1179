package job

import (
	"slices"

	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/privacy"
)

// stageKeys may stand in [[stages]], in [gather], and at the top of a one-stage job.
var stageKeys = []tomlfile.Key{
	tomlfile.Setting("name", tomlfile.Text, `"shrink"`),
	tomlfile.Setting("command", tomlfile.Text, `"ocr"`),
	tomlfile.Setting("wasm", tomlfile.Text, `"thumbnail.wasm"`),
	tomlfile.Setting("args", tomlfile.Texts, `["-size", "128"]`),
	tomlfile.Setting("timeout", tomlfile.Text, `"2m"`),
	tomlfile.Setting("memory", tomlfile.Text, `"256MiB"`),
	tomlfile.Setting("max_output", tomlfile.Text, `"64MB"`),
	tomlfile.Section("require",
		tomlfile.Setting("tags", tomlfile.Texts, `["camera"]`),
		tomlfile.Setting("arch", tomlfile.Texts, `["arm64", "amd64"]`),
		tomlfile.Setting("memory", tomlfile.Text, `"1GB"`),
		tomlfile.Setting("max_delay", tomlfile.Text, `"50ms"`),
		tomlfile.Setting("min_speed", tomlfile.Number, `0.5`),
		tomlfile.Setting("min_share", tomlfile.Number, `0.25`)),
}

var schema = tomlfile.Section("", slices.Concat([]tomlfile.Key{
	tomlfile.Setting("input", tomlfile.Text, `"frames"`),
	tomlfile.Setting("output", tomlfile.Text, `"results"`),
	tomlfile.Setting("level", tomlfile.Integer, `1`),
	tomlfile.Setting("allow", tomlfile.Texts, `["tag:clinic", "lab"]`),
	tomlfile.Setting("attempts", tomlfile.Integer, `3`),
	tomlfile.Setting("follow", tomlfile.Bool, `true`),
	tomlfile.Section("split",
		tomlfile.Setting("by", tomlfile.Text, `"csv"`),
		tomlfile.Setting("size", tomlfile.Text, `"4MB"`),
		tomlfile.Setting("records", tomlfile.Integer, `10000`)),
	tomlfile.Section("grid", tomlfile.Setting(tomlfile.AnyName, tomlfile.Scalars, `[0.1, 0.2]`)),
	tomlfile.Sections("stages", stageKeys...),
	tomlfile.Section("gather", append([]tomlfile.Key{
		tomlfile.Setting("file", tomlfile.Text, `"all.csv"`),
		tomlfile.Setting("header", tomlfile.Bool, `true`),
	}, stageKeys...)...),
}, stageKeys)...)

// document is the file as it is written, but for the grid, whose order matters.
type document struct {
	stageDocument
	Input, Output string
	Level         *privacy.Level
	Allow         []string
	Attempts      int
	Follow        bool
	Split         splitDocument
	Stages        []stageDocument
	Gather        struct {
		stageDocument
		File   string
		Header *bool
	}
}

type splitDocument struct {
	By, Size string
	Records  int
}

type stageDocument struct {
	Name, Command, Wasm string
	Args                []string
	Timeout, Memory     string
	MaxOutput           string `toml:"max_output"`
	Require             struct {
		Tags, Arch []string
		Memory     string
		MaxDelay   string  `toml:"max_delay"`
		MinSpeed   float64 `toml:"min_speed"`
		MinShare   float64 `toml:"min_share"`
	}
}
