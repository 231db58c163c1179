package agent

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

// watchCertificate labels the tables anew whenever the node's certificate departs
// from the one that they were labelled under, and logs the node's ousting.
func (n *Node) watchCertificate(labelled pki.Certificate) {
	for n.span.Err() == nil {
		changed := n.mesh.Changed()
		if err := n.mesh.Ousted(); err != nil {
			n.log.Error(fault.From(err).Cause, "remedy", fault.From(err).Remedy)
			return
		}
		if now := n.mesh.Certificate(); !now.Equal(labelled) || now.Peak() != labelled.Peak() {
			labelled = now
			n.relabel()
		}
		select {
		case <-changed:
		case <-n.span.Done():
		}
	}
}

// relabel applies the config in force again, since a table's label defaults to its node's level.
func (n *Node) relabel() {
	err := n.parts.exclusively(func() error {
		apply, err := n.data.prepare(n.span, n.settings.load().config)
		if err != nil {
			return err
		}
		return apply()
	})
	switch {
	case err == nil:
		n.log.Info("adopted a new certificate", "level", n.mesh.Self().Level)
	case n.span.Err() == nil:
		n.log.Error("cannot label the tables for a new certificate", "cause", fault.From(err).Cause)
	}
}
