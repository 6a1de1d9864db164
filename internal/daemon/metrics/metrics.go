// Package metrics counts what the daemon does, for Prometheus. Every label
// value is one of a fixed few; none comes from a request.
package metrics

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"credd/internal/cache"
	"credd/internal/wire"
)

// Metrics is one daemon's. A nil *Metrics counts nothing.
type Metrics struct {
	registry       *prometheus.Registry
	requests       *prometheus.CounterVec
	hits, stale    prometheus.Counter
	calls          *prometheus.CounterVec
	latency        *prometheus.HistogramVec
	reloadFailures prometheus.Counter
}

// New returns metrics that are all zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: name, Help: help}
	}
	return &Metrics{
		registry: registry,
		requests: with.NewCounterVec(counter("credd_requests_total", "Requests from clients."),
			[]string{"client", "op", "outcome"}),
		hits: with.NewCounter(counter("credd_cache_hits_total",
			"Answers from the cache, within their ttl.")),
		stale: with.NewCounter(counter("credd_stale_answers_total",
			"Answers from the cache because Vault gave none.")),
		calls: with.NewCounterVec(counter("credd_vault_calls_total", "Calls to Vault."),
			[]string{"operation", "outcome"}),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "credd_vault_call_duration_seconds", Help: "How long calls to Vault took.",
		}, []string{"operation"}),
		reloadFailures: with.NewCounter(counter("credd_reload_failures_total",
			"Changes of config that were refused.")),
	}
}

// Request counts one that has been answered.
func (m *Metrics) Request(client, op, outcome string, origin cache.Origin) {
	if m == nil {
		return
	}
	m.requests.WithLabelValues(client, op, outcome).Inc()
	switch origin {
	case cache.Cached:
		m.hits.Inc()
	case cache.Stale:
		m.stale.Inc()
	}
}

// VaultCall is a vault.Observer.
func (m *Metrics) VaultCall(operation, outcome string, took time.Duration) {
	if m != nil {
		m.calls.WithLabelValues(operation, outcome).Inc()
		m.latency.WithLabelValues(operation).Observe(took.Seconds())
	}
}

// ReloadFailed counts a config that was refused.
func (m *Metrics) ReloadFailed() {
	if m != nil {
		m.reloadFailures.Inc()
	}
}

// Serve exposes /metrics at addr until stop is called. At each scrape it asks
// for the logins, the default Vault's first, and for the log lines that were dropped.
func (m *Metrics) Serve(
	addr string, logins func() []wire.LoginReport, dropped func() int64,
) (stop func() error, err error) {
	with := promauto.With(m.registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "credd_login_seconds_left",
		Help: "Least life left in a Vault token that is needed: 0 without one, +Inf if none has a known end.",
	}, func() float64 { return leastSecondsLeft(logins()) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "credd_leases", Help: "Live leases."}, func() (sum float64) {
		for _, l := range logins() {
			sum += float64(l.Leases)
		}
		return sum
	})
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "credd_log_lines_dropped_total",
		Help: "Lines that were dropped because the log was not being read.",
	}, func() float64 { return float64(dropped()) })

	ln, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot serve --metrics: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true}))
	server := &http.Server{Handler: mux, ReadTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second}
	go func() { _ = server.Serve(ln) }() // it returns only once stopped
	return server.Close, nil
}

func leastSecondsLeft(logins []wire.LoginReport) float64 {
	used := slices.DeleteFunc(slices.Clone(logins), func(l wire.LoginReport) bool { return l.Unused })
	if len(used) == 0 {
		used = logins[:1]
	}
	least := math.Inf(1)
	for _, l := range used {
		least = min(least, secondsLeft(l))
	}
	return least
}

func secondsLeft(l wire.LoginReport) float64 {
	if l.LoggedIn && l.SecondsLeft == 0 {
		return math.Inf(1)
	}
	return float64(l.SecondsLeft)
}
