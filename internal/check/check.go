// Package check says which sources of a repository will fail to fetch, and why.
//
// Each source is asked for as its client would ask, with the login that the
// client's own config leads to, so that a fault in the wiring shows. Only then is
// the daemon asked for the rule, in order to name the cause.
package check

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"credd/internal/check/source"
	"credd/internal/control"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/socket"
	"credd/internal/tool"
	"credd/internal/tool/docker"
	"credd/internal/tool/lookup"
)

const (
	// MaxAddresses is the most that one check asks for. A source that is named
	// many times counts once.
	MaxAddresses = 2000

	// How many sources are asked for at once: of one host by one client, and in all.
	perHost = 6
	inAll   = 48
)

// Options say how to check.
type Options struct {
	Socket socket.Path
	// Unconfigured says that there is no config for a daemon to start with, so
	// that its absence only means that there are no rules yet.
	Unconfigured bool
	Offline      bool          // contact no host
	Timeout      time.Duration // for each source
	// Progress is called at the start and after each source, one call at a time.
	Progress func(done, total int)
}

// A checker is one run. Its memos keep it from asking the same thing twice.
type checker struct {
	Options
	where  lookup.Scope
	daemon control.Client
	https  *http.Transport

	reachDaemon func() error
	machine     func() *tool.Machine
	looking     sync.Mutex // held while the machine is asked for sources

	listings   memo[string, listing] // by git URL
	registries memo[registryKey, registry]
	secrets    memo[string, helperAnswer] // by command and input
	diagnoses  memo[string, verdict]      // by program and rule
	trials     memo[trialKey, *trial]
}

// Run checks sources, and returns a result for each in the same order.
func Run(ctx context.Context, sources []source.Source, options Options) (Report, error) {
	return newChecker(options).run(ctx, sources)
}

func newChecker(options Options) *checker {
	c := &checker{
		Options: options,
		where:   lookup.ScopeAt(options.Socket),
		daemon:  control.Connect(options.Socket),
		https:   newTransport(),
	}
	c.reachDaemon = sync.OnceValue(c.startDaemon)
	c.machine = sync.OnceValue(func() *tool.Machine { return tool.Read(c.where) })
	return c
}

func (c *checker) run(ctx context.Context, sources []source.Source) (Report, error) {
	defer c.https.CloseIdleConnections()
	sources = c.skipDetoured(sources)
	verdicts, err := c.askAll(ctx, sources)
	if err != nil {
		return Report{}, err
	}
	compareRefusals(verdicts)
	return newReport(sources, verdicts), nil
}

// skipDetoured skips each source that its client's config takes from elsewhere than
// the host in its address.
func (c *checker) skipDetoured(sources []source.Source) []source.Source {
	sources = slices.Clone(sources)
	detours := sync.OnceValue(func() docker.Detours { return docker.ReadDetours(c.where.Home) })
	for i, s := range sources {
		var reason string
		switch s.Kind {
		case source.Provider:
			config := c.machine().Tofu.Config()
			reason = config.ProviderDetour(registryName(config, s.URL), s.RootModule)
		case source.Image:
			reason = detours().Of(s.Text, strings.TrimPrefix(s.URL, "https://"))
		}
		if reason != "" {
			sources[i].Kind, sources[i].Reason = source.Skipped, reason
		}
	}
	return sources
}

// startDaemon starts a personal daemon before any helper does, since that one
// would inherit the variables of a git that is being traced.
func (c *checker) startDaemon() error {
	if err := c.daemon.Start(); err != nil {
		return err
	}
	_ = c.daemon.Reload() // A rule may just have been added. Any failure shows in the next call.
	return nil
}

// A queue holds the addresses that one program asks of one host.
type queue struct {
	addresses []source.Address
	answered  atomic.Bool
	// down is the verdict on a host that has never answered, which spares the
	// rest of its sources the wait.
	down atomic.Pointer[verdict]
}

func (c *checker) askAll(ctx context.Context, sources []source.Source) (map[source.Address]verdict, error) {
	type queueKey struct {
		host string
		kind source.Kind
	}
	queues, verdicts := map[queueKey]*queue{}, map[source.Address]verdict{}
	for _, s := range sources {
		if _, seen := verdicts[s.Address]; seen || s.Local() {
			continue
		}
		verdicts[s.Address] = verdict{}
		key := queueKey{credential.ParseAddress(s.URL).NormalHost(), s.Kind}
		if queues[key] == nil {
			queues[key] = &queue{}
		}
		queues[key].addresses = append(queues[key].addresses, s.Address)
	}
	if len(verdicts) > MaxAddresses {
		return nil, failure.Fault.
			Failf("there are %d different sources, and the limit is 2,000", len(verdicts)).
			WithHint("check the folders one at a time")
	}

	var (
		hosts sync.WaitGroup
		slots = make(chan struct{}, inAll)
		mu    sync.Mutex // guards verdicts and done
		done  int
	)
	c.Progress(0, len(verdicts))
	for _, q := range queues {
		hosts.Go(func() {
			var workers errgroup.Group
			workers.SetLimit(perHost)
			for _, address := range q.addresses {
				workers.Go(func() error {
					slots <- struct{}{}
					v := c.askInQueue(ctx, q, address)
					<-slots
					mu.Lock()
					defer mu.Unlock()
					verdicts[address] = v
					done++
					c.Progress(done, len(verdicts))
					return nil
				})
			}
			_ = workers.Wait() // none returns an error
		})
	}
	hosts.Wait()
	return verdicts, ctx.Err()
}

func (c *checker) askInQueue(ctx context.Context, q *queue, address source.Address) verdict {
	if down := q.down.Load(); down != nil && !q.answered.Load() {
		return *down
	}
	if ctx.Err() != nil {
		return verdict{}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	v := c.ask(ctx, address, 0)
	if v.silentHost != "" && v.silentHost == credential.ParseAddress(address.URL).NormalHost() {
		q.down.Store(&v)
	} else {
		q.answered.Store(true)
	}
	return v
}

// ask counts in hops the registries and pages that have pointed to this address.
func (c *checker) ask(ctx context.Context, address source.Address, hops int) verdict {
	switch address.Kind {
	case source.Git:
		return c.askGit(ctx, address)
	case source.Bitbucket:
		return c.askBitbucket(ctx, address)
	case source.Download:
		return c.askDownload(ctx, address, hops)
	case source.Image, source.OCIModule:
		return c.askOCI(ctx, address)
	default:
		return c.askRegistry(ctx, address)
	}
}

// A memo computes each key's value once. Callers that arrive meanwhile wait for it.
type memo[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]func() V
}

func (m *memo[K, V]) get(key K, compute func() V) V {
	m.mu.Lock()
	if m.values == nil {
		m.values = map[K]func() V{}
	}
	if m.values[key] == nil {
		m.values[key] = sync.OnceValue(compute)
	}
	value := m.values[key]
	m.mu.Unlock()
	return value()
}
