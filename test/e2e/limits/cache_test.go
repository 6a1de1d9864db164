//go:build e2e && linux

package limits

import (
	"testing"

	"credd/test/lab"
	"credd/test/lab/load"
)

// This one needs a real daemon, since a full cache must fit under the cap on memory.
func TestTheCacheKeepsThe64MiBThatWereUsedLast(t *testing.T) {
	t.Parallel()
	const fit, most, asked = 63, 64, 128
	r, password := newRig(t).serve(t), padded(load.MiB-1000)
	load.Fill(t, r.Vault, r.KV, asked, lab.Data{"password": password})
	load.Each(t, 0, fit, r.wants(password))
	if kept := len(r.cached(t)); kept != fit {
		t.Fatalf("%d of %d secrets that fit were kept", kept, fit)
	}

	const favourite, forgotten = 0, 1
	for first := fit; first < asked; first += fit / 2 {
		lab.Must(t, r.wants(password)(favourite))
		load.Each(t, first, min(first+fit/2, asked), r.wants(password))
	}
	kept := r.cached(t)
	if len(kept) < fit || len(kept) > most {
		t.Errorf("%d secrets are kept, want %d to %d", len(kept), fit, most)
	}
	if !kept[load.Host(favourite)] || !kept[load.Host(asked-1)] || kept[load.Host(forgotten)] {
		t.Error("the secret that went was not the one least recently used")
	}
	if reads := r.reads(t); reads != asked {
		t.Errorf("%d secrets took %d reads", asked, reads)
	}
}

// reads returns how many secrets the daemon has read from Vault.
func (r *rig) reads(t *testing.T) int {
	t.Helper()
	return load.Number(t, load.Metrics(t, r.metrics), `credd_vault_calls_total{operation="read",outcome="ok"}`)
}
