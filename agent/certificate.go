package agent

import (
	"context"
	"sync"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// peak bounds the levels in the config, so that a lowered node still starts, and
// keeps its labels.
func (n *Node) peak() privacy.Level { return privacy.Level(n.mesh.Certificate().Peak()) }

// followCertificate labels the tables anew whenever the node's certificate departs
// from the one given, and logs its ousting. The returned function ends that.
func (n *Node) followCertificate(labelled pki.Certificate) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		for ctx.Err() == nil {
			changed := n.mesh.Changed()
			if err := n.mesh.Ousted(); err != nil {
				n.log.Error(fault.From(err).Cause, "remedy", fault.From(err).Remedy)
				return
			}
			if now := n.mesh.Certificate(); !now.Equal(labelled) || now.Peak() != labelled.Peak() {
				labelled = now
				n.relabel(ctx)
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); following.Wait() }
}

// relabel applies the config in force again, since a table's label defaults to its node's level.
func (n *Node) relabel(ctx context.Context) {
	n.life.Lock()
	defer n.life.Unlock()
	apply, err := n.prepareTables(ctx, n.current().config)
	if err == nil {
		err = apply()
	}
	if err == nil {
		n.log.Info("adopted a new certificate", "level", n.mesh.Self().Level)
	} else if ctx.Err() == nil {
		n.log.Error("cannot label the tables for a new certificate", "cause", fault.From(err).Cause)
	}
}
