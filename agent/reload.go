package agent

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/config"
)

// loadedConfig is the config in force, and how the file departed from it when last read.
type loadedConfig struct {
	config       *config.Config
	problem      string
	needsRestart []string
}

// settings holds the latest loadedConfig.
type settings struct{ current atomic.Pointer[loadedConfig] }

func (s *settings) load() loadedConfig   { return *s.current.Load() }
func (s *settings) store(c loadedConfig) { s.current.Store(&c) }

// Reload reads edged.toml again. If the file is wrong, the node logs why and
// goes on as it was. A change to a key that is only read at start is logged, and
// waits for the next one.
func (n *Node) Reload() error {
	return n.parts.exclusively(func() error {
		old := n.settings.load()
		next, err := n.applyFile(old.config)
		if err != nil {
			e := fault.From(err)
			old.problem = e.Cause
			n.settings.store(old)
			n.log.Error("keeping the old config", "cause", e.Cause, "remedy", e.Remedy)
			return err
		}
		n.settings.store(next)
		if next.needsRestart != nil {
			n.log.Warn("some changes need a restart", "keys", strings.Join(next.needsRestart, ","))
		}
		n.log.Info("reloaded the config")
		return nil
	})
}

// applyFile checks all of the file before it applies any.
func (n *Node) applyFile(running *config.Config) (loadedConfig, error) {
	cfg, err := config.Load(running.File)
	if err != nil {
		return loadedConfig{}, err
	}
	if err := cfg.CheckLevel(peakLevel(n.mesh)); err != nil {
		return loadedConfig{}, err
	}
	next := loadedConfig{config: cfg, needsRestart: cfg.KeepFixed(running)}
	applyKeyPair, err := n.listeners.prepareKeyPair(cfg)
	if err != nil {
		return loadedConfig{}, err
	}
	applyTables, err := n.data.prepare(context.Background(), cfg)
	if err != nil {
		return loadedConfig{}, err
	}
	if err := n.data.discovery.Reload(cfg.Peers, cfg.Rates); err != nil {
		return loadedConfig{}, err
	}
	applyKeyPair()
	n.data.tasks.Configure(cfg.Worker())
	return next, applyTables()
}
