package daemon

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"credd/internal/credential"
	"credd/internal/socket"
	"credd/internal/wire"
)

const alice, bob = 61001, 61002 // neither owns the daemon

func get(host, path string) wire.Request {
	address := credential.Address{Scheme: "https", Host: host, Path: path}
	return wire.Request{Op: wire.Get, Client: credential.Git, Address: address}
}

func TestTheLogHasTheLatestRequestsThatACallerMaySee(t *testing.T) {
	var h history
	const total = keptRequests + 10
	for i := range total {
		h.add(Event{}, wire.LogEntry{UID: []uint32{alice, bob}[i%2]})
	}
	for _, c := range []struct {
		name         string
		caller       socket.Peer
		after        int64
		first, count int
	}{
		{"the owner", socket.Self(), 0, 11, keptRequests},
		{"another user", socket.Peer{UID: bob}, 0, 12, keptRequests / 2},
		{"a follower", socket.Self(), total - 2, total - 1, 2},
		{"a follower of the daemon before this one", socket.Self(), 2 * total, 11, keptRequests},
	} {
		entries := h.requestsAfter(c.after, c.caller)
		if len(entries) != c.count || entries[0].Number != int64(c.first) {
			t.Errorf("%s: got %d entries, want %d from number %d", c.name, len(entries), c.count, c.first)
		}
	}
}

func heapBytes() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A short part of a string keeps all of it in memory.
func TestNothingLargeOfARequestIsKept(t *testing.T) {
	const requests, size = 20, 1 << 20
	padding := func() string { return strings.Repeat("0", size) }
	for name, request := range map[string]func(i int) wire.Request{
		"a padded port": func(i int) wire.Request {
			return get(fmt.Sprintf("h%d.test:%s443", i, padding()), "")
		},
		"a long path with no rule": func(i int) wire.Request {
			return get(fmt.Sprintf("h%d.test", i), "team/"+padding())
		},
		"a long path under a wildcard": func(i int) wire.Request {
			return get("wild.test", fmt.Sprintf("%s/app%d", padding(), i))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.write("etc/credd.hcl", `rule "wild.test/*/{repo}" { path = "secret/${repo}" }`)
			s.start()
			before := heapBytes()
			for i := range requests {
				_, _ = s.ask(alice, request(i)) // with no Vault, one that matches fails
			}
			if kept := heapBytes() - before; kept > requests*size/4 {
				t.Errorf("%d MiB were kept", kept>>20)
			}
		})
	}
}
