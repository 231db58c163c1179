// Package ingest is a node's streams. It takes events from publishers, brokers and
// standing queries, stores them in batches, and tells readers how far each stream has got.
//
// Senders add events to a stream's queue, which gathers them into a batch of columns and keeps the
// watermark. A flusher moves each batch to the [streamlog.Log] and applies retention, and a sealer turns
// full segments into Parquet. A reader that keeps up is served from the queue's memory, and any other from
// the log. Only an eager reader sees what is not yet durable.
package ingest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Options configures a node's streams.
type Options struct {
	// Dir gets a folder for each stream's log.
	Dir string
	Log *slog.Logger
	// Changed is called when a shard's rounded count has changed, or it has become
	// available. It may ask for the shards, but must not configure them.
	Changed func()
	// Clock tells when events arrive, and their age. It is this machine's by default.
	Clock clock.Clock
}

// Streams is all of a node's. It is safe for concurrent use, and a nil one has none.
type Streams struct {
	opts Options
	// configuring is held for the whole of a Configure.
	configuring sync.Mutex
	// retry, unless it is nil, will apply the last specs and owner again, for want of a log.
	retry *time.Timer
	specs []streamspec.Stream
	owner privacy.Member

	mu      sync.Mutex
	streams []*Stream
}

// New returns a set with no streams.
func New(opts Options) *Streams {
	if opts.Clock == nil {
		opts.Clock = host.Clock
	}
	return &Streams{opts: opts}
}

// Configure makes these the node's streams. New labels hold at once, and a stream with
// no level takes its owner's. One that is left out stops, and its log stays on disk.
// One whose log cannot be opened is unavailable until the next call, or if the disk
// was the cause, until that has passed.
func (ss *Streams) Configure(specs []streamspec.Stream, owner privacy.Member) {
	ss.configuring.Lock()
	defer ss.configuring.Unlock()
	ss.configure(specs, owner)
}

func (ss *Streams) configure(specs []streamspec.Stream, owner privacy.Member) {
	var next []*Stream
	for _, spec := range specs {
		s := ss.Get(spec.Name)
		if s == nil || s.broken != nil {
			s = open(filepath.Join(ss.opts.Dir, folderName(spec.Name)), spec, owner, ss.opts)
		} else {
			s.configure(spec, owner)
		}
		next = append(next, s)
	}
	ss.mu.Lock()
	old := ss.streams
	ss.streams = next
	ss.mu.Unlock()
	removed := slices.DeleteFunc(slices.Clone(old), func(s *Stream) bool { return slices.Contains(next, s) })
	for _, s := range removed {
		s.offer.withdraw()
	}
	closeAll(removed)
	ss.stopRetrying()
	if ss.awaitingDisk() > 0 {
		ss.specs, ss.owner = specs, owner
		ss.retry = time.AfterFunc(retryEvery, ss.reopen)
	}
	// Last, since to end a subscription can take seconds, and labels must not wait.
	for i, s := range next {
		s.resubscribe(specs[i])
	}
	awaitSubscriptions(next)
}

// awaitSubscriptions waits for each one's first try, so that a message which is sent once the node is ready is not missed.
func awaitSubscriptions(streams []*Stream) {
	ctx, cancel := context.WithTimeout(context.Background(), firstTryTimeout)
	defer cancel()
	for _, s := range streams {
		if s.subscriber != nil {
			select {
			case <-s.subscriber.tried:
			case <-ctx.Done():
			}
		}
	}
}

// awaitingDisk counts the streams that a full or failing disk kept from opening.
func (ss *Streams) awaitingDisk() (count int) {
	for _, s := range ss.all() {
		if disk.Failed(s.broken) {
			count++
		}
	}
	return count
}

// reopen tries those again.
func (ss *Streams) reopen() {
	ss.configuring.Lock()
	defer ss.configuring.Unlock()
	if ss.retry == nil {
		return
	}
	before := ss.awaitingDisk()
	ss.configure(ss.specs, ss.owner)
	if ss.awaitingDisk() < before {
		ss.opts.Changed()
	}
}

func (ss *Streams) stopRetrying() {
	if ss.retry != nil {
		ss.retry.Stop()
		ss.retry = nil
	}
}

// Close stores what is pending, and stops every stream for good. The shards stay on
// offer, so that peers miss them while the node is down and do not answer without them.
func (ss *Streams) Close() {
	ss.configuring.Lock()
	defer ss.configuring.Unlock()
	ss.stopRetrying()
	closeAll(ss.all())
}

// closeAll closes them side by side, since each may wait seconds for its broker.
func closeAll(streams []*Stream) {
	var closing sync.WaitGroup
	for _, s := range streams {
		closing.Go(s.close)
	}
	closing.Wait()
}

var (
	plainName = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)
	notPlain  = regexp.MustCompile(`[^a-z0-9_]+`)
)

// folderName returns one that is safe in a path, and that no other stream has.
func folderName(stream string) string {
	stream = sqltree.Fold(stream)
	if plainName.MatchString(stream) {
		return stream
	}
	return fmt.Sprintf("%.40s-%.12x", notPlain.ReplaceAllString(stream, "_"), sha256.Sum256([]byte(stream)))
}

func (ss *Streams) all() []*Stream {
	if ss == nil {
		return nil
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.streams
}

// Get returns the named stream, or nil.
func (ss *Streams) Get(name string) *Stream {
	for _, s := range ss.all() {
		if sqltree.Same(s.name, name) {
			return s
		}
	}
	return nil
}

// Find is Get for the owner, with an error for a stream that cannot take events.
func (ss *Streams) Find(name string) (*Stream, error) {
	if s := ss.Get(name); s != nil && disk.Failed(s.broken) {
		ss.reopen()
	}
	if s := ss.Get(name); s != nil {
		return s, s.broken
	}
	var names []string
	for _, s := range ss.all() {
		names = append(names, s.name)
	}
	e := fault.New(fault.Invalid, "this node has no stream %.80q", name)
	if names == nil {
		return nil, e.Fix("Declare it in edged.toml under [streams.NAME], with a schema, and reload the daemon.")
	}
	return nil, e.Fix("Name one that it has: %s.", strings.Join(names, ", "))
}

// Shards returns what the node offers of its streams.
func (ss *Streams) Shards() (shards []catalog.Shard) {
	for _, s := range ss.all() {
		shards = append(shards, s.Shard())
	}
	return shards
}
