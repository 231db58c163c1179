package api

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
)

const namespace = "edged"

// Metrics are a node's. Any token may read them, so none counts rows or events.
type Metrics struct {
	registry    *prometheus.Registry
	queries     *prometheus.CounterVec
	durations   *prometheus.HistogramVec
	wrongTokens *prometheus.CounterVec
}

// NewMetrics returns a registry that has only the process's own so far.
func NewMetrics() *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		queries: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "queries_total", Help: "Queries asked at this node, by listener and outcome.",
		}, []string{"listener", "outcome"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "query_duration_seconds", Help: "Time until an answer is whole at this node.",
			Buckets: prometheus.ExponentialBuckets(0.004, 4, 9),
		}, []string{"listener"}),
		wrongTokens: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "wrong_tokens_total", Help: "Requests whose token was missing, wrong or revoked.",
		}, []string{"listener"}),
	}
	m.registry.MustRegister(m.queries, m.durations, m.wrongTokens, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: namespace}))
	m.expect(controlListener)
	return m
}

var outcomes = map[fault.Kind]string{fault.Failed: "failed", fault.Invalid: "invalid", fault.Refused: "refused", fault.Unreachable: "unreachable"}

// KindName returns the word for a kind of error.
func KindName(kind fault.Kind) string { return outcomes[kind] }

// expect starts a listener's series at zero, so that a rate sees the first of each.
func (m *Metrics) expect(listener string) {
	for _, outcome := range outcomes {
		m.queries.WithLabelValues(listener, outcome)
	}
	m.queries.WithLabelValues(listener, "answered")
	m.queries.WithLabelValues(listener, "cancelled")
}

func (m *Metrics) countQuery(listener string, began time.Time, err error) {
	switch {
	case m == nil:
	case err == nil:
		m.queries.WithLabelValues(listener, "answered").Inc()
		m.durations.WithLabelValues(listener).Observe(time.Since(began).Seconds())
	case errors.Is(err, context.Canceled):
		m.queries.WithLabelValues(listener, "cancelled").Inc()
	default:
		m.queries.WithLabelValues(listener, KindName(fault.From(err).Kind)).Inc()
	}
}

func (m *Metrics) countConnections(listener string, open *atomic.Int32) {
	m.expect(listener)
	m.wrongTokens.WithLabelValues(listener)
	m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Namespace: namespace, Name: "connections", Help: "Clients' open connections.", ConstLabels: prometheus.Labels{"listener": listener},
	}, func() float64 { return float64(open.Load()) }))
}

// Watch adds the metrics that are read from a node when they are asked for.
func (m *Metrics) Watch(node Node) {
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		g := gauges(out)
		if status, err := node.Status(context.Background()); err == nil {
			g.ofStatus(status)
		}
		g.ofCluster(node.Snapshot())
		watches, _ := node.ListWatches(context.Background())
		states := map[string]int{"starting": 0, "running": 0, "waiting": 0, "failed": 0}
		for _, w := range watches {
			states[w.State]++
		}
		for state, count := range states {
			g.set("standing_queries", "This node's standing queries, by state.", float64(count), prometheus.Labels{"state": state})
		}
	}))
}

type gauges chan<- prometheus.Metric

func (g gauges) set(name, help string, value float64, labels prometheus.Labels) {
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+name, help, nil, labels), prometheus.GaugeValue, value)
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (g gauges) ofStatus(s Status) {
	g.set("build_info", "Always 1, with the node's name and version.", 1, prometheus.Labels{"node": s.Name, "version": s.Version})
	g.set("running_queries", "Queries in which this node is taking part.", float64(s.Queries), nil)
	g.set("running_jobs", "Jobs for which this node holds slots or files.", float64(s.Jobs), nil)
	g.set("config_stale", "1 if the last reload failed, or a change awaits a restart.", oneIf(s.ConfigProblem != "" || len(s.NeedsRestart) > 0), nil)
	g.set("node_warnings", "Warnings of peers, allow lists and the disk, which edged status spells out.", float64(len(s.Warnings)), nil)
}

func (g gauges) ofCluster(snap discovery.Snapshot) {
	for _, n := range snap.Nodes {
		peer := prometheus.Labels{"peer": n.Member.Name}
		g.set("peer_up", "1 if the node is alive, as this one sees it.", oneIf(n.Alive), peer)
		if !n.Alive {
			continue
		}
		g.set("peer_load_ratio", "The share of the node's cores in use, in quarters.", n.Load, peer)
		if n.Temperature != 0 {
			g.set("peer_temperature_celsius", "The node's temperature.", n.Temperature, peer)
		}
		if n.Member.Name != snap.Self {
			link := snap.Link(snap.Self, n.Member.Name)
			g.set("link_round_trip_seconds", "The estimated round trip to the node.", link.RTT.Seconds(), peer)
			g.set("link_bytes_per_second", "The estimated rate of the link to the node.", link.Rate, peer)
		}
		for _, shard := range shardsOf(n) {
			g.set("shard_ready", "1 if the node can read its shard of the table or stream.", oneIf(shard.Problem == ""), prometheus.Labels{"peer": n.Member.Name, "table": shard.Table})
		}
	}
}
