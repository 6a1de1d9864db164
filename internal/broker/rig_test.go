package broker_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
	"credd/internal/wire"
	"credd/test/model"
)

const (
	lookUpSelf = "auth/token/lookup-self"
	renewSelf  = "auth/token/renew-self"
	revokeSelf = "auth/token/revoke-self"
	mintPath   = "mint/creds/ci"

	// Calls come from the office unless a test moves them.
	officeNetwork, office, cafe = "127.0.0.0/8", "127.0.0.1", "192.0.2.1"
)

var (
	lostReply    = model.Fault{Err: io.ErrUnexpectedEOF, Applied: true}
	strayRefusal = model.Fault{Status: http.StatusBadRequest}
)

// uncached makes every request a read, and every failure of Vault's a failure.
const uncached = "cache {\nttl = \"1ms\"\nstale_if_error = \"0s\"\n}\n"

// A rig is a real broker and model Vaults in a synctest bubble, where time moves
// only when every goroutine waits.
type rig struct {
	*testing.T
	*model.Vault // the one at https://a.test
	broker       *broker.Broker

	dir    string
	vaults map[string]*model.Vault // by address
	slept  atomic.Int64            // how far the clock has jumped
	stop   func() wire.Leftovers
}

// simulate runs a test in a bubble, and then fails it if a goroutine is left.
func simulate(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, dir: t.TempDir(), vaults: map[string]*model.Vault{}}
		r.Vault = r.addVault("a")
		test(r)
	})
}

// simulateEach runs a test once for each case.
func simulateEach[C any](t *testing.T, cases map[string]C, test func(*rig, C)) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { simulate(t, func(r *rig) { test(r, c) }) })
	}
}

func (r *rig) now() time.Time { return time.Now().Add(time.Duration(r.slept.Load())) }

// suspend moves the clock on while every timer stands still, as a closed lid does.
func (r *rig) suspend(d time.Duration) {
	synctest.Wait()
	r.slept.Add(int64(d))
}

func address(v *model.Vault) string { return "https://" + v.Name + ".test" }

// addVault returns a Vault with KV version 2 at secret/, an engine with leases of
// an hour at mint/, and the policy "ci" for both.
func (r *rig) addVault(name string) *model.Vault {
	v := model.New(name)
	v.Now = r.now
	v.MountKV("secret", 2)
	v.MountEngine("mint", model.Engine{TTL: time.Hour})
	v.SetPolicy("ci", fullPolicy())
	r.vaults[address(v)] = v
	return v
}

func fullPolicy() model.Policy {
	return model.Policy{
		"secret/*": "create read update", "mint/*": "create read update", "sys/leases/revoke/mint/*": "update",
	}
}

func grant(ttl, maxTTL time.Duration) model.Grant {
	return model.Grant{Policies: []string{"ci"}, TTL: ttl, MaxTTL: maxTTL}
}

// write saves a file in one step, and returns its path.
func (r *rig) write(name, content string) string {
	r.Helper()
	path := filepath.Join(r.dir, name)
	r.must(os.WriteFile(path+".new", []byte(content), 0o600))
	r.must(os.Rename(path+".new", path))
	return path
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(failure.Describe(err))
	}
}

// givenToken puts a new token in the file "token", and returns an auth block for it.
func (r *rig) givenToken(g model.Grant) string {
	return fmt.Sprintf("auth \"token\" { file = %q }\n", r.write("token", r.NewToken(g)))
}

// jwtLogin returns an auth block for a new role, with its JWT in the file "jwt".
func (r *rig) jwtLogin(g model.Grant) string { return r.jwtLoginAt(r.Vault, "ci", g) }

func (r *rig) jwtLoginAt(v *model.Vault, role string, g model.Grant) string {
	v.SetJWTRole(role, g)
	file := r.write(v.Name+"-jwt-"+role, v.NewJWT(role, model.Forever))
	return fmt.Sprintf("auth \"jwt\" {\nrole = %q\njwt_file = %q\n}\n", role, file)
}

// appRoleLogin returns an auth block for the role "ci", with its secret ID in the
// file "secret-id".
func (r *rig) appRoleLogin(role model.AppRole) string {
	r.SetAppRole("ci", role)
	file := r.write("secret-id", r.NewSecretID("ci"))
	return fmt.Sprintf("auth \"approle\" {\nrole_id = \"ci\"\nsecret_id_file = %q\n}\n", file)
}

// rule returns a rule block, with any further lines.
func rule(pattern, path string, lines ...string) string {
	return fmt.Sprintf("rule %q {\npath = %q\n%s\n}\n", pattern, path, strings.Join(lines, "\n"))
}

// stored puts a secret whose password is its name, and returns a rule for NAME.test.
func (r *rig) stored(name string, lines ...string) string {
	r.put("secret/"+name, name)
	return rule(name+".test", "secret/"+name, lines...)
}

func minted(lines ...string) string { return rule("minted.test", mintPath, lines...) }

// perRepository mints a token for each path of repos.test.
var perRepository = rule("repos.test/{repo}", mintPath, "params = { repo = repo }")

func (r *rig) put(path, password string) { r.Put(path, model.Data{"password": password}) }

// parse makes a config whose default Vault is the rig's, unless a block says otherwise.
func (r *rig) parse(blocks ...string) *config.Config {
	r.Helper()
	source := config.Source{
		File: filepath.Join(r.dir, "credd.hcl"),
		Env:  config.NewEnv([]string{"VAULT_ADDR=" + address(r.Vault), "HOME=" + r.dir}),
	}
	c, err := source.Parse([]byte(strings.Join(blocks, "\n")))
	r.must(err)
	return c
}

func (r *rig) options() vault.Options {
	return vault.Options{
		Now:       r.now,
		Transport: func(s vault.Settings) http.RoundTripper { return r.vaults[s.Address] },
	}
}

// start makes the broker, which is closed when the test ends.
func (r *rig) start(blocks ...string) {
	r.Helper()
	b := broker.New(r.parse(blocks...), r.options())
	b.LogInSoon()
	r.broker, r.stop = b, sync.OnceValue(b.Close)
	r.Cleanup(func() {
		r.stop()
		time.Sleep(time.Minute) // for calls that hang to give up
	})
}

func (r *rig) reload(blocks ...string) {
	r.Helper()
	r.must(r.broker.Reload(r.Context(), r.parse(blocks...)))
}

// hand does as `credd login -` does.
func (r *rig) hand(vaultName, token string) error {
	return r.broker.GiveToken(r.Context(), vaultName, credential.NewSecret(token))
}

// An answer is the broker's to one request.
type answer struct {
	broker.Answer
	password        string
	err             error
	asked, answered time.Time
}

func (a answer) took() time.Duration { return a.answered.Sub(a.asked) }

func (a answer) String() string {
	if a.err != nil {
		return failure.Describe(a.err)
	}
	return fmt.Sprintf("%s from %s", cmp.Or(a.password, "nothing"), a.Origin)
}

func request(url string) broker.Ask {
	return broker.Ask{Request: wire.Request{Op: wire.Get, Client: credential.Git, Address: credential.ParseAddress(url)}}
}

func (r *rig) get(url string) answer { return r.ask(request(url)) }

func (r *rig) ask(ask broker.Ask) answer {
	asked := r.now()
	got, err := r.broker.Get(r.Context(), ask)
	return answer{got, got.Credential.Password.Reveal(), err, asked, r.now()}
}

// getLater starts a request, and returns once that is waiting for Vault.
func (r *rig) getLater(url string) <-chan answer {
	result := make(chan answer, 1)
	go func() { result <- r.get(url) }()
	synctest.Wait()
	return result
}

func (r *rig) mustGet(url string) answer {
	r.Helper()
	a := r.get(url)
	if a.password == "" {
		r.Fatalf("no credential for %s: %v\ncalls: %v", url, a, r.Calls(""))
	}
	return a
}

func (r *rig) want(url, password string) {
	r.Helper()
	if a := r.get(url); a.password != password || a.err != nil {
		r.Fatalf("%s: want %q, got %v\ncalls: %v", url, password, a, r.Calls(""))
	}
}

func (r *rig) wantFailure(url string, words ...string) answer {
	r.Helper()
	a := r.get(url)
	for _, word := range append(words, "") {
		if a.err == nil || !strings.Contains(a.String(), word) {
			r.Fatalf("%s: want a failure that says %q, got %v\ncalls: %v", url, word, a, r.Calls(""))
		}
	}
	return a
}

// wantCalls checks how many calls have a path that starts with prefix.
func (r *rig) wantCalls(prefix string, least, most int) {
	r.Helper()
	if calls := r.Calls(prefix); len(calls) < least || len(calls) > most {
		r.Fatalf("want %d to %d calls to %q, got %d: %v", least, most, prefix, len(calls), calls)
	}
}

// every calls do after each pause, for a time.
func every(pause, duration time.Duration, do func()) {
	for end := time.Now().Add(duration); time.Now().Before(end); {
		time.Sleep(pause)
		do()
	}
}
