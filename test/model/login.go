package model

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

const (
	lockoutFailures = 5
	lockoutTime     = 15 * time.Minute
)

// MoveCaller has later calls come from this address, in place of 127.0.0.1.
func (v *Vault) MoveCaller(address string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.caller = netip.MustParseAddr(address)
}

// isOutside reports whether the caller is outside a range, which may be empty.
func (v *Vault) isOutside(cidr string) bool {
	return cidr != "" && !netip.MustParsePrefix(cidr).Contains(v.caller)
}

type jwtRole struct {
	grant Grant
	jwts  map[string]time.Time // when each ends
}

// SetJWTRole makes or changes a role at auth/jwt.
func (v *Vault) SetJWTRole(name string, g Grant) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.jwtRoles[name] == nil {
		v.jwtRoles[name] = &jwtRole{jwts: map[string]time.Time{}}
	}
	v.jwtRoles[name].grant = g
}

// NewJWT returns a text that the role takes for a JWT of this life.
func (v *Vault) NewJWT(role string, life time.Duration) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	jwt := v.unique("jwt")
	v.jwtRoles[role].jwts[jwt] = v.Now().Add(life)
	return jwt
}

func (v *Vault) jwtLogin(r *request) reply {
	role := v.jwtRoles[r.params.Role]
	if role == nil {
		return refusal(http.StatusBadRequest, fmt.Sprintf("role %q could not be found", r.params.Role))
	}
	ends, known := role.jwts[r.params.JWT]
	switch {
	case v.isOutside(role.grant.TokenCIDR):
		return refusal(http.StatusForbidden, "permission denied")
	case !known:
		return refusal(http.StatusBadRequest, "error validating token: error verifying token signature")
	case !r.now.Before(ends):
		return refusal(http.StatusBadRequest,
			"error validating token: invalid expiration time (exp) claim: token is expired")
	}
	return v.logIn(r, role.grant)
}

// browserLogin has no provider to ask, so it takes a token for the provider's code.
func (v *Vault) browserLogin(r *request) reply {
	query, _ := url.ParseQuery(r.call.Query) // what is malformed has no code
	t := v.tokens[query.Get("code")]
	if !t.liveAt(r.now) {
		return refusal(http.StatusBadRequest, "Expired or missing OAuth state.")
	}
	return t.authReply(t.TTL)
}

func (v *Vault) logIn(r *request, g Grant) reply {
	t := v.newToken(g)
	r.call.Made = t.Secret
	return t.authReply(t.TTL)
}

// An AppRole describes a role at auth/approle.
type AppRole struct {
	Grant
	SecretIDUses int    // zero for no limit
	BoundCIDR    string // where logins must come from
}

type appRole struct {
	AppRole
	logins      map[string]int // by secret ID
	failures    int
	lastFailure time.Time
}

// SetAppRole makes or changes a role.
func (v *Vault) SetAppRole(roleID string, role AppRole) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.appRoles[roleID] == nil {
		v.appRoles[roleID] = &appRole{logins: map[string]int{}}
	}
	v.appRoles[roleID].AppRole = role
}

// NewSecretID returns a secret ID of the role.
func (v *Vault) NewSecretID(roleID string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	id := v.unique("secret-id")
	v.appRoles[roleID].logins[id] = 0
	return id
}

func (v *Vault) appRoleLogin(r *request) reply {
	wrong := refusal(http.StatusBadRequest, "invalid role or secret ID")
	role := v.appRoles[r.params.RoleID]
	if role == nil {
		return wrong
	}
	if r.now.Sub(role.lastFailure) >= lockoutTime {
		role.failures = 0
	}
	if role.failures >= lockoutFailures {
		return refusal(http.StatusForbidden, "permission denied")
	}
	logins, known := role.logins[r.params.SecretID]
	if !known || role.SecretIDUses > 0 && logins >= role.SecretIDUses {
		role.failures++
		role.lastFailure = r.now
		return wrong
	}
	role.logins[r.params.SecretID]++ // even if the address is then refused
	if v.isOutside(role.BoundCIDR) {
		return refusal(http.StatusBadRequest, fmt.Sprintf(
			"source address %q unauthorized by CIDR restrictions on the role", v.caller))
	}
	role.failures = 0
	return v.logIn(r, role.Grant)
}
