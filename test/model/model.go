// Package model is a Vault in memory, for tests of timing and of faults that a
// real one cannot be made to have.
//
// A [Vault] is an [http.RoundTripper] that starts no goroutine and opens no
// socket, so it works under testing/synctest, where an hour takes no time:
//
//	v := model.New("a")
//	v.MountKV("secret", 2)
//	v.Put("secret/git", model.Data{"password": "one"})
//	v.SetPolicy("ci", model.Policy{"secret/data/*": "read"})
//	token := v.NewToken(model.Grant{Policies: []string{"ci"}, TTL: time.Hour})
//
// The contract test sends the same calls to the model and to a real Vault, and
// compares the replies. It cannot cover [Vault.OpenBao] and namespaces, which
// follow the source of those servers, nor the browser's login, which is a stub.
package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

// The life of a token or lease that sets none, and the most that any may have.
const systemTTL = 768 * time.Hour

// A Vault is safe for concurrent use, once its fields are set.
type Vault struct {
	// Name is in every token and secret that this Vault makes.
	Name string
	// OpenBao refuses a dead token in the same words as a denied path, and
	// heeds the namespace header, which community Vault ignores.
	OpenBao bool
	// Now is the clock, for a test in which it jumps.
	Now func() time.Time

	mu         sync.Mutex
	serial     int
	caller     netip.Addr
	policies   map[string]Policy
	tokens     map[string]*token
	leases     map[string]*Lease
	mounts     map[string]*mount // by path, with the namespace and a final slash
	namespaces []string          // each with a final slash
	jwtRoles   map[string]*jwtRole
	appRoles   map[string]*appRole
	hook       func(Call) Fault
	calls      []*Call
}

// New returns a Vault that has the default policy and nothing else.
func New(name string) *Vault {
	return &Vault{
		Name:     name,
		Now:      time.Now,
		caller:   netip.MustParseAddr("127.0.0.1"),
		policies: map[string]Policy{"default": defaultPolicy},
		tokens:   map[string]*token{},
		leases:   map[string]*Lease{},
		mounts:   map[string]*mount{},
		jwtRoles: map[string]*jwtRole{},
		appRoles: map[string]*appRole{},
	}
}

// AddNamespace makes a namespace, in which a path such as "team/kv" can then be
// mounted. Tokens and policies belong to the root, and name paths in full.
func (v *Vault) AddNamespace(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.namespaces = append(v.namespaces, name+"/")
}

// unique returns a text that this Vault makes only once.
func (v *Vault) unique(kind string) string {
	v.serial++
	return fmt.Sprintf("%s-%s-%d", v.Name, kind, v.serial)
}

// object is a JSON object of mixed values.
type object = map[string]any

type reply struct {
	status int
	body   object
}

var noContent = reply{status: http.StatusNoContent}

func success(data object) reply {
	return reply{http.StatusOK, object{
		"lease_id": "", "lease_duration": 0, "renewable": false, "data": data,
	}}
}

func refusal(status int, errors ...string) reply {
	return reply{status, object{"errors": append([]string{}, errors...)}}
}

// A request is a call as the handlers see it.
type request struct {
	call      *Call
	now       time.Time
	namespace string // with a final slash, or empty for the root
	path      string // within the namespace
	token     *token
	params    params
}

// params holds every parameter that some handler reads.
type params struct {
	Path      string          `json:"path"`
	Paths     []string        `json:"paths"`
	LeaseID   string          `json:"lease_id"`
	Increment json.RawMessage `json:"increment"`
	Role      string          `json:"role"`
	JWT       string          `json:"jwt"`
	RoleID    string          `json:"role_id"`
	SecretID  string          `json:"secret_id"`
}

// increment is in seconds, as a number or a string, or a duration such as "1h".
func (p params) increment() time.Duration {
	text := strings.Trim(string(p.Increment), `"`)
	seconds, _ := time.ParseDuration(text + "s")
	duration, _ := time.ParseDuration(text)
	return cmp.Or(duration, seconds)
}

func (r *request) writes() bool { return r.call.Method != http.MethodGet }

// handle answers one call. The caller holds mu.
func (v *Vault) handle(call *Call) reply {
	r := &request{call: call, now: v.Now(), path: call.Path}
	if call.Body != "" {
		if !json.Valid([]byte(call.Body)) {
			return refusal(http.StatusBadRequest, "failed to parse JSON input")
		}
		// A secret may use these names for values of other types.
		_ = json.Unmarshal([]byte(call.Body), &r.params)
	}
	if header := strings.Trim(call.Namespace, "/"); v.OpenBao && header != "" {
		if !slices.Contains(v.namespaces, header+"/") {
			return refusal(http.StatusNotFound, "namespace not found")
		}
		r.path = header + "/" + r.path
	}
	r.namespace, r.path = v.splitNamespace(r.path)

	switch r.path {
	case "auth/jwt/login":
		return v.jwtLogin(r)
	case "auth/oidc/oidc/callback":
		return v.browserLogin(r)
	case "auth/approle/login":
		return v.appRoleLogin(r)
	}
	if call.Token == "" {
		return refusal(http.StatusForbidden, "permission denied")
	}
	r.token = v.tokens[call.Token]
	if !r.token.liveAt(r.now) {
		return v.refuseToken(r)
	}
	if v.isOutside(r.token.TokenCIDR) {
		return refusal(http.StatusForbidden, "permission denied")
	}
	// These two need no policy, and spend none of the token's uses.
	if r.path == "sys/internal/ui/mounts" {
		return success(object{"secret": object{}, "auth": object{}}) // the lists are not modelled
	}
	if path, ok := strings.CutPrefix(r.path, "sys/internal/ui/mounts/"); ok {
		return v.describeMount(r, path)
	}
	v.spendUse(r)
	return v.route(r)
}

func (v *Vault) splitNamespace(path string) (namespace, rest string) {
	for _, name := range v.namespaces {
		if strings.HasPrefix(path, name) && len(name) > len(namespace) {
			namespace = name
		}
	}
	return namespace, path[len(namespace):]
}

// route answers a call whose token is alive.
func (v *Vault) route(r *request) reply {
	if lease := v.leases[r.params.LeaseID]; lease != nil && lease.namespace != "" {
		r.namespace = lease.namespace // so policy is checked there too
	}
	if !v.allows(r) {
		r.call.Verdict = Denied
		return refusal(http.StatusForbidden, "1 error occurred:\n\t* permission denied\n\n")
	}
	switch r.path {
	case "auth/token/lookup-self":
		return v.lookUpSelf(r)
	case "auth/token/renew-self":
		return v.renewSelf(r)
	case "auth/token/revoke-self":
		return v.revokeSelf(r)
	case "sys/capabilities-self":
		return v.capabilitiesSelf(r)
	case "sys/leases/lookup":
		return v.lookUpLease(r)
	case "sys/leases/renew":
		return v.renewLease(r)
	case "sys/leases/revoke":
		return v.revokeLease(r, r.params.LeaseID)
	}
	if id, ok := strings.CutPrefix(r.path, "sys/leases/revoke/"); ok {
		return v.revokeLease(r, id)
	}
	m, key := v.mountOf(r.namespace + r.path)
	switch {
	case m == nil:
		return refusal(http.StatusNotFound,
			fmt.Sprintf("no handler for route %q. route entry not found.", r.path))
	case m.kv == 0:
		return v.mint(r, m)
	case m.kv == 1:
		return m.serveKV1(r, key)
	}
	return m.serveKV2(r, key)
}

// grantLife returns how much of a wanted life is left before a limit. Like
// Vault, it counts in whole seconds of the clock.
func grantLife(wanted, maxTTL time.Duration, born, now time.Time) time.Duration {
	limit := born.Truncate(time.Second).Add(cmp.Or(maxTTL, systemTTL))
	return min(wanted, limit.Sub(now.Truncate(time.Second)))
}

// secondsLeft can be nearly a second too many, as Vault's is.
func secondsLeft(now, end time.Time) int {
	return seconds(end.Sub(now.Truncate(time.Second)))
}

func seconds(d time.Duration) int { return int(d / time.Second) }
