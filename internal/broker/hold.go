package broker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"credd/internal/failure"
	"credd/internal/rule"
)

// ReadSecret returns, as the answer's Data, all that is at a path of the default
// Vault. Like a rule, it reads a stored secret or mints one.
func (b *Broker) ReadSecret(ctx context.Context, path string) (Answer, error) {
	template, err := rule.Literal(path).AsPath()
	if err != nil {
		return Answer{}, fmt.Errorf("that is not a Vault path: %w", err)
	}
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (Answer, error) {
		r := &rule.Rule{Name: path, Paths: []rule.Template{template}, TTL: s.config.TTL}
		m := match{Trace: Trace{Rule: r}, session: s.sessions[""]}
		return m.resolve(ctx, m.policy(), mayMint)
	})
}

// Hold renews the lease behind an answer until ctx is done, for a credential
// that its user cannot ask for again. If the lease ends all the same, Hold
// notices within the rule's ttl and returns the reason.
func (b *Broker) Hold(ctx context.Context, answer Answer) error {
	if answer.lease == "" {
		return nil
	}
	watchLease(ctx, answer, func(due bool) bool {
		checkLease(ctx, answer, due)
		return true
	})
	if ctx.Err() != nil {
		return nil
	}
	return failure.Denial.Failf("its lease has ended: it was revoked, or could not be extended").
		WithHint("the command still has the old value; if that is refused, run it again")
}

// HoldFor renews the lease behind an answer in the background, for as long as a
// process lives. A pid of zero stands for one that credd cannot see.
func (b *Broker) HoldFor(answer Answer, pid int) {
	if answer.lease == "" {
		return
	}
	s, now := answer.session, b.options.Now
	if first := s.users.add(answer.lease, pid, now()); !first {
		return
	}
	go func() {
		defer failure.LogPanic(b.options.Log)
		used := true
		watchLease(s.lingering, answer, func(due bool) bool {
			used = s.users.prune(answer.lease, now())
			if used && due {
				checkLease(s.lingering, answer, true)
			}
			return used
		})
		if used { // or else the lease may have a new first user by now
			s.users.forget(answer.lease)
		}
	}()
}

// watchLease calls visit once in the rule's ttl, and more often as an answer's
// lease nears its end, saying whether a renewal is due. It stops when visit
// returns false, ctx is done, or the lease is certainly over.
func watchLease(ctx context.Context, answer Answer, visit func(due bool) bool) {
	const shortestPause, shortestCheck = 100 * time.Millisecond, time.Second
	client := answer.session.vault
	life, _ := client.LeaseLeft(answer.lease)
	for {
		least, most := client.LeaseLeft(answer.lease)
		if most <= 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(cmp.Or(least, most)/2, shortestPause), max(answer.Rule.TTL, shortestCheck))):
		}
		least, _ = client.LeaseLeft(answer.lease)
		life = max(life, least)
		if !visit(least <= life/2) {
			return
		}
	}
}

func checkLease(ctx context.Context, answer Answer, renew bool) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	_, _ = answer.session.vault.CheckLease(ctx, answer.lease, renew) // the outcome shows in what is left
}
