package tasks

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
	"github.com/edged/edged/tasks/internal/schedule"
)

const (
	// recruitEvery is how often nodes that are not working on a job are asked again.
	recruitEvery = 2 * time.Second
	// One that is alive and was not chosen is asked less often, as little changes.
	reconsiderEvery = 20 * time.Second
	// One that gave the job up may be hired again after forgiveEvery.
	forgiveEvery = 5 * time.Minute
	// patience is how long a job waits for a worker to come back when a stage has none.
	patience = time.Minute
)

// recruiting is what a director knows of who works for it.
type recruiting struct {
	verdicts verdicts
	bids     map[string]bid
	crew     map[string]*hand
	// quit holds why each node that gave the job up did so.
	quit  map[string]string
	links schedule.Links

	calling                        bool
	called, reconsidered, forgiven time.Duration
	// fed is when no stage last lacked a worker.
	fed time.Duration
}

// hand is a worker, as its initiator sees it.
type hand struct {
	name    string
	worker  schedule.Worker
	joined  bool
	ctx     context.Context
	dismiss context.CancelFunc
	outbox  *outbox[instruction]
	// homeward is the line for its outputs, and collecting ends the fetch of each.
	homeward   line
	collecting map[uint64]context.CancelFunc
}

// recruit calls for bids again when that is due, and stops a job that nobody can run.
func (d *director) recruit() {
	now := d.now()
	stage, label, starved := d.board.Starved()
	starved = starved && !d.expects(stage, label)
	if !starved {
		d.fed = now
	} else if !d.spec.Follow && (now-d.fed > patience || !d.mayReturn(stage)) {
		d.stop(unsuitable(d.stages[stage], barred(d.verdicts[stage], label), d.quit))
	}
	if d.calling || now-d.called < recruitEvery {
		return
	}
	if now-d.forgiven >= forgiveEvery {
		d.forgiven = now
		clear(d.quit)
	}
	known := maps.Clone(d.bids)
	if starved || now-d.reconsidered >= reconsiderEvery {
		d.reconsidered = now
		maps.DeleteFunc(known, func(name string, _ bid) bool { return starved || d.crew[name] == nil })
	}
	d.calling = true
	d.helpers.Go(func() {
		v, bids := d.callForBids(d.life, d.stages, d.provenance.Label, 0, known, false)
		d.post(func() {
			d.calling, d.called, d.verdicts, d.bids = false, d.now(), v, bids
			// A hire names its stages, so a worker that can now take on the starved one is hired anew.
			for name, h := range d.crew {
				if stages := v.chosen(name); starved && stages != nil && stages[stage] && !h.worker.Stages[stage] {
					d.release(h)
				}
			}
			d.hireChosen()
		})
	})
}

// expects reports whether a worker for the stage, who satisfies the label, is still getting ready.
func (d *director) expects(stage int, label privacy.Label) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(d.crew)), func(h *hand) bool {
		return h.worker.Stages[stage] && label.Admits(h.worker.Member)
	})
}

// mayReturn reports whether a node that could run the stage has gone for a reason that may pass.
func (d *director) mayReturn(stage int) bool {
	return len(d.quit) == 0 || slices.ContainsFunc(d.snapshot().Nodes, func(s job.Share) bool { return s.Left != "" && d.quit[s.Node] == "" }) ||
		slices.ContainsFunc(d.verdicts[stage], func(v selection.Verdict) bool { return v.Reason == "" && d.quit[v.Node.Member.Name] == "" })
}

func (d *director) hireChosen() {
	for _, name := range slices.Sorted(maps.Keys(d.bids)) {
		stages := d.verdicts.chosen(name)
		if stages == nil || d.crew[name] != nil || d.quit[name] != "" {
			continue
		}
		b := d.bids[name]
		member, _ := d.mesh.Member(name) // one that has just been revoked satisfies no label
		h := &hand{
			name: name, outbox: newOutbox[instruction](), collecting: map[uint64]context.CancelFunc{},
			worker: schedule.Worker{Name: name, Home: name == d.name(), Slots: b.Slots, Speed: b.Speed, Stages: stages, Member: member},
		}
		h.ctx, h.dismiss = context.WithCancel(d.life)
		d.crew[name] = h
		d.credit(name, func(s *job.Share) { s.Left = "" })
		terms, compiles := hire{Ticket: d.pass.Ticket(), Stages: make([]*job.Stage, len(stages))}, false
		for i, stage := range d.stages {
			if stage.Wasm = d.modules[i]; stages[i] {
				terms.Stages[i], compiles = &stage, compiles || stage.Wasm != ""
			}
		}
		// One that has nothing to compile gets its first units with the hire.
		if !compiles {
			d.join(h)
		}
		d.helpers.Go(func() {
			defer h.dismiss()
			err := d.employ(h, terms)
			d.post(func() { d.part(h, err) })
		})
	}
}

func (d *director) join(h *hand) {
	if !h.joined {
		h.joined = true
		d.board.Join(h.worker)
	}
}

// resignation is a worker's own reason to leave.
type resignation string

func (r resignation) Error() string { return string(r) }

func (d *director) release(h *hand) {
	h.dismiss()
	delete(d.crew, h.name)
	d.board.Leave(h.name)
}

func (d *director) part(h *hand, err error) {
	if d.crew[h.name] != h {
		return
	}
	why := "stopped answering"
	if lost := d.distrusts(h.name); lost != "" {
		why, d.quit[h.name] = lost, lost
	} else if said, ok := errors.AsType[resignation](err); ok {
		why, d.quit[h.name] = string(said), string(said)
	} else if refused, ok := errors.AsType[*fault.Error](err); ok && refused.Kind != fault.Unreachable {
		why = "could not be sent its work: " + refused.Cause
		d.quit[h.name] = why
	}
	d.release(h)
	delete(d.bids, h.name)
	d.credit(h.name, func(s *job.Share) { s.Left = why })
	d.warn("%s %s", h.name, why)
}

// distrusts returns why a worker may no longer see the job, or "".
func (d *director) distrusts(name string) string {
	member, ok := d.mesh.Member(name)
	if !ok {
		return "was revoked"
	}
	if why := d.provenance.Label.Shortfall(member); why != "" {
		return "now " + why
	}
	return ""
}

// employ keeps a worker's stream, until either side ends it.
func (d *director) employ(h *hand, terms hire) error {
	var c conduit
	if h.worker.Home {
		var far net.Conn
		c.pipe, far = net.Pipe()
		d.helpers.Go(func() { d.work(conduit{pipe: far}, d.mesh.Self()) })
	} else {
		var err error
		if c.stream, err = d.mesh.Open(h.ctx, h.name, jobProtocol); err != nil {
			return err
		}
	}
	context.AfterFunc(h.ctx, c.abandon)
	if err := put(c, d.door, d.pass, exchange.Parcel[hire]{Provenance: d.provenance, What: "job", Message: terms}, nil); err != nil {
		return err
	}
	failed := make(chan error, 2)
	d.helpers.Go(func() { failed <- d.listen(h, c) })
	d.helpers.Go(func() {
		// A worker that resigns may stop reading before its reason has arrived.
		if err := d.dispatch(h, c); errors.As(err, new(*fault.Error)) {
			failed <- err
		}
	})
	return <-failed
}

func (d *director) dispatch(h *hand, c conduit) error {
	for h.outbox.wait(h.ctx) {
		parcel := exchange.Parcel[dispatch]{What: "units"}
		var bodies [][]byte
		h.outbox.batch(func(in instruction) (size int) {
			if !in.Drop {
				parcel.Provenance, parcel.Rows = d.provenance, parcel.Rows+1
				body := d.inline(&in, h)
				bodies, size = append(bodies, body), len(body)+len(in.Name)
				for _, arg := range in.Args {
					size += len(arg)
				}
			}
			parcel.Message.Instructions = append(parcel.Message.Instructions, in)
			return size
		})
		if err := put(c, d.door, d.pass, parcel, bodies); err != nil {
			return err
		}
	}
	return nil
}

// inline returns an instruction's input, if that is small enough to go with it. Any trouble is left for the fetch to report.
func (d *director) inline(in *instruction, h *hand) []byte {
	if in.Fetch.Lease != 0 || h.worker.Home {
		return nil
	}
	src, err := d.input(*in.Fetch)
	if err != nil {
		return nil
	}
	defer src.Close()
	// One with a provenance of its own cannot share a parcel.
	if src.size > inlineSize || !src.provenance.Label.Public() {
		return nil
	}
	body := make([]byte, src.size)
	if _, err := io.ReadFull(src, body); err != nil {
		return nil
	}
	in.Size, in.From, in.Fetch = src.size, "", nil
	return body
}

func (d *director) listen(h *hand, c conduit) error {
	for {
		parcel, body, err := take[news](c)
		if err != nil {
			return err
		}
		n := parcel.Message
		if n.Quit != "" {
			return resignation(trimmed(n.Quit))
		}
		outputs := make([][]byte, len(n.Results))
		for i, res := range n.Results {
			if res.Inline {
				if outputs[i], err = body.next(res.Size); err != nil {
					return err
				}
			}
		}
		d.post(func() {
			if d.crew[h.name] != h {
				return
			}
			if n.Ready {
				d.join(h)
			}
			d.board.Share(h.name, min(n.Jobs, maxSessions))
			for i, res := range n.Results {
				d.take(h, res, outputs[i])
			}
		})
	}
}
