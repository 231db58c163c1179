package job

import (
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// State is how a job stands.
type State string

// The states. An Interrupted or Failed job can be resumed.
const (
	Running     State = "running"
	Interrupted State = "interrupted"
	Failed      State = "failed"
	Done        State = "done"
	Cancelled   State = "cancelled"
)

// Resumable reports whether the job has stopped with work left.
func (s State) Resumable() bool { return s == Interrupted || s == Failed }

// MaxFailures is how many failed units a status describes. It counts them all.
const MaxFailures = 100

// Status is a job's progress in its latest run.
type Status struct {
	ID      string        `json:"id"`
	State   State         `json:"state"`
	Started time.Time     `json:"started"`
	Elapsed time.Duration `json:"elapsed_ns"`
	Input   string        `json:"input,omitzero"`
	Output  string        `json:"output"`
	Stages  []string      `json:"stages"`
	// Level is that of its label.
	Level  *privacy.Level `json:"level,omitzero"`
	Follow bool           `json:"follow,omitzero"`

	// Of the Units, Done have their outputs, Earlier of those from before this run, and Failed are given up.
	Units   int `json:"units"`
	Done    int `json:"done"`
	Earlier int `json:"earlier"`
	Failed  int `json:"failed"`
	// Gathers is how many of the Units are the gather step, which is repeated if an input changes.
	Gathers int `json:"gathers,omitzero"`

	Nodes    []Share   `json:"nodes"`
	Failures []Failure `json:"failures,omitzero"`
	// Warnings only ever grow.
	Warnings []string `json:"warnings,omitzero"`
	// Problem says why a job that has stopped is not Done.
	Problem *fault.Error `json:"problem,omitzero"`
}

// Share is one node's part in a job.
type Share struct {
	Node string `json:"node"`
	// Runs counts the stages of units that it ran to good effect, which took Busy, and Failures those that failed.
	Runs     int           `json:"runs"`
	Failures int           `json:"failures"`
	Busy     time.Duration `json:"busy_ns"`
	// In and Out are the bytes that those runs read and wrote.
	In  int64 `json:"bytes_in"`
	Out int64 `json:"bytes_out"`
	// Left says why it is no longer working on the job.
	Left string `json:"left,omitzero"`
}

// Failure is the last attempt at a unit that was given up.
type Failure struct {
	Unit  string `json:"unit"`
	Stage string `json:"stage,omitzero"`
	Node  string `json:"node,omitzero"`
	// Status is the exit status, or -1 if there is none.
	Status int    `json:"status"`
	Why    string `json:"why"`
	Stderr string `json:"stderr,omitzero"`
}

// Forecast is what a job would do.
type Forecast struct {
	Units    int      `json:"units"`
	Bytes    int64    `json:"bytes"`
	Choices  []Choice `json:"choices"`
	Warnings []string `json:"warnings,omitzero"`
	// Problem says why it could not run.
	Problem *fault.Error `json:"problem,omitzero"`
}

// Choice is the verdict on one node for one stage.
type Choice struct {
	Stage string `json:"stage"`
	Node  string `json:"node"`
	Local bool   `json:"local"`
	// Reason is empty for a node that is chosen.
	Reason      string        `json:"reason,omitzero"`
	Slots       int           `json:"slots"`
	Speed       float64       `json:"speed"`
	Load        float64       `json:"load"`
	Temperature float64       `json:"temperature,omitzero"`
	RTT         time.Duration `json:"rtt_ns"`
	// Gain is the share of the stage's work that the node is expected to take.
	Gain float64 `json:"gain"`
}

// AllStages returns the stages that workers run, and last the gather step's if it has one.
func (s Spec) AllStages() []Stage {
	stages := s.Stages[:len(s.Stages):len(s.Stages)]
	if s.Gather != nil && s.Gather.Stage != nil {
		return append(stages, *s.Gather.Stage)
	}
	return stages
}

// Request starts a job, or resumes one.
type Request struct {
	Spec Spec `json:"spec,omitzero"`
	// Resume goes on with the job of the ID, or with no ID the latest that can be.
	Resume bool   `json:"resume,omitzero"`
	ID     string `json:"id,omitzero"`
	// Detach lets the job outlive the request.
	Detach bool `json:"detach,omitzero"`
}

// List is a node's jobs, oldest first.
type List struct {
	Jobs []Status `json:"jobs"`
	// Warnings tell of those that cannot be read.
	Warnings []string `json:"warnings,omitzero"`
}
