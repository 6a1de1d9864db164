package model

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// A Grant describes a token, or those that a login yields.
type Grant struct {
	Policies        []string
	TTL, MaxTTL     time.Duration // zero for Vault's default of 32 days
	Uses            int           // zero for no limit
	NoDefaultPolicy bool
	Batch           bool   // can be neither renewed nor revoked
	TokenCIDR       string // where it may be used from, if not anywhere
}

type token struct {
	Grant
	Secret   string
	Born     time.Time
	Ends     time.Time // when it lapses, unless it is renewed
	Revoked  time.Time // zero unless it was revoked or used up
	usesLeft int
	granted  time.Duration // by the last renewal, which the next repeats by default
}

func (t *token) liveAt(now time.Time) bool {
	return t != nil && t.Revoked.IsZero() && now.Before(t.Ends)
}

// NewToken returns a token, as `vault token create` does.
func (v *Vault) NewToken(g Grant) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.newToken(g).Secret
}

func (v *Vault) newToken(g Grant) *token {
	now := v.Now()
	g.TTL = grantLife(cmp.Or(g.TTL, systemTTL), g.MaxTTL, now, now)
	if !g.NoDefaultPolicy {
		g.Policies = append([]string{"default"}, g.Policies...)
	}
	t := &token{Grant: g, Secret: v.unique("token"), Born: now, Ends: now.Add(g.TTL), usesLeft: g.Uses}
	v.tokens[t.Secret] = t
	return t
}

// LiveTokens returns the tokens that Vault would accept now, sorted.
func (v *Vault) LiveTokens() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var live []string
	for secret, t := range v.tokens {
		if t.liveAt(v.Now()) {
			live = append(live, secret)
		}
	}
	slices.Sort(live)
	return live
}

// TokenLiveAt reports whether a token works until a time, unless it is revoked.
func (v *Vault) TokenLiveAt(secret string, at time.Time) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.tokens[secret].liveAt(at)
}

// RevokeToken ends a token, and so its leases.
func (v *Vault) RevokeToken(secret string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if t := v.tokens[secret]; t.liveAt(v.Now()) {
		t.Revoked = v.Now()
	}
}

func (v *Vault) refuseToken(r *request) reply {
	r.call.Verdict = DeadToken
	if v.OpenBao {
		return refusal(http.StatusForbidden, "permission denied")
	}
	return refusal(http.StatusForbidden,
		"2 errors occurred:\n\t* permission denied\n\t* invalid token\n\n")
}

// spendUse counts a call, even one that is then denied. The last call is still
// answered.
func (v *Vault) spendUse(r *request) {
	if t := r.token; t.Uses > 0 {
		t.usesLeft--
		if t.usesLeft == 0 {
			t.Revoked = r.now
		}
	}
}

func (v *Vault) lookUpSelf(r *request) reply {
	t := r.token
	uses := t.usesLeft
	if t.Uses > 0 && uses == 0 {
		uses = -1 // Vault's mark for a token that is being revoked
	}
	return success(object{
		"id": t.Secret, "type": t.kind(), "renewable": !t.Batch, "num_uses": uses,
		"ttl": secondsLeft(r.now, t.Ends), "creation_ttl": seconds(t.TTL),
		"expire_time": t.Ends.Format(time.RFC3339Nano),
	})
}

func (t *token) kind() string {
	if t.Batch {
		return "batch"
	}
	return "service"
}

func (v *Vault) renewSelf(r *request) reply {
	t := r.token
	if t.Batch {
		return refusal(http.StatusBadRequest, "batch tokens cannot be renewed")
	}
	granted := grantLife(cmp.Or(r.params.increment(), t.granted, t.TTL), t.MaxTTL, t.Born, r.now)
	if granted <= 0 {
		return pastMaxTTL
	}
	t.Ends, t.granted = r.now.Add(granted), granted
	return t.authReply(granted)
}

var pastMaxTTL = refusal(http.StatusBadRequest, "past the max TTL, cannot renew")

func (v *Vault) revokeSelf(r *request) reply {
	if r.token.Batch {
		return refusal(http.StatusBadRequest, "batch tokens cannot be revoked")
	}
	r.token.Revoked = r.now
	return noContent
}

func (t *token) authReply(life time.Duration) reply {
	answer := success(nil)
	answer.body["auth"] = object{
		"client_token": t.Secret, "token_type": t.kind(), "renewable": !t.Batch,
		"lease_duration": seconds(life), "num_uses": t.Uses,
	}
	return answer
}
