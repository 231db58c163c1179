// Package job describes a job, checks it, and reads one from a job file.
package job

import (
	"strings"
	"time"

	"github.com/edged/edged/partition"
	"github.com/edged/edged/privacy"
)

// Spec is a job. A zero field is unset until [Spec.Resolve] gives it its default.
type Spec struct {
	// Input is a file or a folder, and Output is a folder. A grid has no Input.
	Input  string `json:"input,omitzero"`
	Output string `json:"output,omitzero"`
	// Level is nil for the initiator's own.
	Level *privacy.Level `json:"level,omitzero"`
	// Allow is nil when unset, and empty when only the initiator is allowed.
	Allow privacy.List `json:"allow,omitzero"`
	// Cut is nil where a unit is a whole file.
	Cut    *partition.Cut   `json:"cut,omitzero"`
	Grid   []partition.Axis `json:"grid,omitzero"`
	Stages []Stage          `json:"stages"`
	Gather *Gather          `json:"gather,omitzero"`
	// Attempts is how often a unit may fail before it is given up.
	Attempts int `json:"attempts,omitzero"`
	// Follow keeps taking files as they arrive in Input.
	Follow   bool     `json:"follow,omitzero"`
	Existing Existing `json:"existing,omitzero"`
}

// Existing says what becomes of outputs that are there before the job.
type Existing string

// The ways to treat an existing output.
const (
	Refuse    Existing = ""
	Overwrite Existing = "overwrite"
	Skip      Existing = "skip"
)

// Stage is one step that every unit takes. It has a Command or a Wasm.
type Stage struct {
	Name string `json:"name"`
	// Command is a name that the worker's owner has declared.
	Command string `json:"command,omitzero"`
	// Wasm is the path of a WASI module on the initiator.
	Wasm string   `json:"wasm,omitzero"`
	Args []string `json:"args,omitzero"`
	// Timeout is for one unit. For a command, zero leaves it to the owner.
	Timeout time.Duration `json:"timeout,omitzero"`
	// Memory caps a module, and is zero for a command. It and MaxOutput are in bytes.
	Memory    int64   `json:"memory,omitzero"`
	MaxOutput int64   `json:"max_output,omitzero"`
	Require   Require `json:"require,omitzero"`
}

// Require is what a stage asks of a worker.
type Require struct {
	// A worker needs all the Tags, and one of Arch, which are Go's names.
	Tags []string `json:"tags,omitzero"`
	Arch []string `json:"arch,omitzero"`
	// Memory is in bytes.
	Memory   int64         `json:"memory,omitzero"`
	MaxDelay time.Duration `json:"max_delay,omitzero"`
	MinSpeed float64       `json:"min_speed,omitzero"`
	// MinShare bounds a worker's capacity against the others', or is [AnyShare].
	MinShare float64 `json:"min_share,omitzero"`
}

// AnyShare is the MinShare that every worker meets. Zero would mean the default.
const AnyShare = -1

// Gather makes one file of all the units' outputs.
type Gather struct {
	// File is a plain name in the output folder.
	File string `json:"file"`
	// Stage reads the outputs in unit order. Without it, they are concatenated.
	Stage *Stage `json:"stage,omitzero"`
	// Header says whether each output starts with a CSV header. If it is nil, the outputs tell.
	Header *bool `json:"header,omitzero"`
}

// unitName is the placeholder for a unit's name, which no axis may take.
const unitName = "unit"

// Arguments returns Args with {unit} and each {AXIS} replaced. What is put in
// is never read again, and other braces stay as they are.
func (s Stage) Arguments(u partition.Unit) []string {
	if len(s.Args) == 0 {
		return nil
	}
	pairs := []string{"{" + unitName + "}", u.Name}
	for _, setting := range u.Point {
		pairs = append(pairs, "{"+setting.Name+"}", setting.Value)
	}
	replacer, args := strings.NewReplacer(pairs...), make([]string, len(s.Args))
	for i, arg := range s.Args {
		args[i] = replacer.Replace(arg)
	}
	return args
}
