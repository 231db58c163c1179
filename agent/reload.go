package agent

import (
	"context"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/config"
)

// settings is the config in force, and how the file departed from it when last read.
type settings struct {
	config       *config.Config
	problem      string
	needsRestart []string
}

func (n *Node) current() settings {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.settings
}

func (n *Node) setCurrent(s settings) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.settings = s
}

// Reload reads edged.toml again. If the file is wrong, the node logs why and
// goes on as it was. A change to a key that is only read at start is logged, and
// waits for the next one.
func (n *Node) Reload() error {
	n.life.Lock()
	defer n.life.Unlock()
	if n.closers == nil {
		return errClosed
	}
	old := n.current()
	next, err := n.reload(old.config)
	if err != nil {
		e := fault.From(err)
		old.problem = e.Cause
		n.setCurrent(old)
		n.log.Error("keeping the old config", "cause", e.Cause, "remedy", e.Remedy)
		return err
	}
	n.setCurrent(next)
	if next.needsRestart != nil {
		n.log.Warn("some changes need a restart", "keys", strings.Join(next.needsRestart, ","))
	}
	n.log.Info("reloaded the config")
	return nil
}

// reload checks all of the file before it applies any.
func (n *Node) reload(running *config.Config) (settings, error) {
	cfg, err := config.Load(running.File)
	if err != nil {
		return settings{}, err
	}
	if err := cfg.CheckLevel(n.peak()); err != nil {
		return settings{}, err
	}
	next := settings{config: cfg, needsRestart: cfg.KeepFixed(running)}
	useKeyPair, err := n.prepareKeyPair(cfg)
	if err != nil {
		return settings{}, err
	}
	apply, err := n.prepareTables(context.Background(), cfg)
	if err == nil {
		err = n.discovery.Reload(cfg.Peers, cfg.Rates)
	}
	if err != nil {
		return settings{}, err
	}
	useKeyPair()
	n.tasks.Configure(cfg.Worker())
	return next, apply()
}
