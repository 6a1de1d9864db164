//go:build e2e

package pods

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"credd/test/lab"
)

func scrape(t *testing.T, addr string) string {
	t.Helper()
	response, err := http.Get("http://" + addr + "/metrics")
	lab.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	lab.Must(t, err)
	return string(text)
}

func sample(t *testing.T, text, series string) float64 {
	t.Helper()
	for line := range strings.Lines(text) {
		if number, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
			lab.Must(t, err)
			return value
		}
	}
	lab.Fatalf(t, "no %s in:\n%s", series, text)
	return 0
}

type logLine struct {
	Time                                        time.Time
	Level, Msg, Operation                       string
	Client, Op, Host, Rule, Outcome, From, Hint string
	UID                                         int
}

func logLines(t *testing.T, log string) (lines []logLine) {
	t.Helper()
	for line := range strings.Lines(log) {
		lines = append(lines, lab.Decode[logLine](t, line))
	}
	return lines
}

func TestMetricsAndLogTellWhatHappened(t *testing.T) {
	t.Parallel()
	vault, addr := lab.SharedVault(t), lab.FreeAddr(t)
	kv, minter, proxy := vault.MountKV(t, 2), vault.Minter(t, time.Hour, time.Hour), vault.Proxy(t)
	password := put(t, vault, kv+"/long")
	vault.Put(t, kv+"/short", lab.Data{"password": password})
	token := vault.Token(t, lab.Grant{Policies: []string{vault.ReadPolicy(t, kv, minter.Mount)}, TTL: time.Hour})
	user := lab.NewUser(t).Env(proxy.Env(token)...)
	config := user.WriteConfig(t,
		lab.Rule("long.example.test", kv+"/long", `ttl = "1h"`), lab.Rule("short.example.test", kv+"/short", `ttl = "1ms"`),
		lab.Rule("minted.example.test", minter.Path), lab.Rule("denied.example.test", "elsewhere/ci"))
	daemon := user.Serve(t, "--metrics", addr, "--log-format=json")

	user.MustRun(t, "credd", "get", "--client=git", "long.example.test")
	user.Stdin("long.example.test").MustRun(t, "docker-credential-vault", "get")
	user.MustRun(t, "tofu-credentials-vault", "get", "minted.example.test")
	user.MustRun(t, "tofu-credentials-vault", "get", "unknown.example.test")
	user.MustFail(t, "tofu-credentials-vault", "get", "denied.example.test")
	user.MustRun(t, "credd", "get", "--client=git", "short.example.test")
	proxy.Fail(t, http.StatusServiceUnavailable)
	mustGet(t, user.Run(t, "credd", "get", "--client=git", "short.example.test"), password)

	text := scrape(t, addr)
	for series, want := range map[string]float64{
		`credd_requests_total{client="git",op="get",outcome="ok"}`:      3,
		`credd_requests_total{client="docker",op="get",outcome="ok"}`:   1,
		`credd_requests_total{client="tofu",op="get",outcome="ok"}`:     1,
		`credd_requests_total{client="tofu",op="get",outcome="none"}`:   1,
		`credd_requests_total{client="tofu",op="get",outcome="denied"}`: 1,
		`credd_cache_hits_total`:                                    1,
		`credd_stale_answers_total`:                                 1,
		`credd_vault_calls_total{operation="read",outcome="ok"}`:    2,
		`credd_vault_call_duration_seconds_count{operation="mint"}`: 1,
		`credd_leases`:                1,
		`credd_reload_failures_total`: 0,
	} {
		if got := sample(t, text, series); got != want {
			t.Errorf("%s is %v, want %v", series, got, want)
		}
	}
	if left := sample(t, text, "credd_login_seconds_left"); left < 3000 || left > 3600 {
		t.Errorf("a login of an hour has %v seconds left", left)
	}
	for _, private := range []string{"example.test", kv, password, token} {
		if lab.Reveals(text, private) {
			t.Errorf("the metrics hold %s", lab.Redact(private))
		}
	}
	manual := lab.ReadFile(t, filepath.Join(lab.Checkout(t), "docs/daemon.md"))
	for _, name := range regexp.MustCompile(`# TYPE (credd_\w+)`).FindAllStringSubmatch(text, -1) {
		lab.MustContain(t, manual, "`"+name[1]+"`")
	}
	for _, name := range regexp.MustCompile(`credd_\w+`).FindAllString(manual, -1) {
		lab.MustContain(t, text, "# TYPE "+name+" ")
	}

	lab.WriteFile(t, config, "rule {")
	daemon.Signal(t, syscall.SIGHUP)
	lab.Eventually(t, "the refused config and the outage to be counted", func() bool {
		text := scrape(t, addr)
		return sample(t, text, "credd_reload_failures_total") > 0 && strings.Contains(text, `{operation="read",outcome="outage"}`)
	})
	daemon.Stop(t).Must(t)

	var requests []string
	for _, line := range logLines(t, daemon.Log()) {
		if line.Msg == "request" {
			requests = append(requests, strings.Join(strings.Fields(line.Level+" "+line.Client+" "+line.Host+" "+line.Outcome+" "+line.From), " "))
			if line.UID != syscall.Geteuid() || (line.Rule == "") != (line.Outcome == "none") || (line.Hint != "") != (line.Outcome == "denied") {
				t.Errorf("wrong uid, rule or hint in %+v", line)
			}
		}
	}
	if diff := cmp.Diff([]string{
		"INFO git long.example.test ok vault",
		"INFO docker long.example.test ok cache",
		"INFO tofu minted.example.test ok vault",
		"INFO tofu unknown.example.test none",
		"WARN tofu denied.example.test denied vault",
		"INFO git short.example.test ok vault",
		"INFO git short.example.test ok stale",
	}, requests); diff != "" {
		t.Errorf("the log differs:\n%s", diff)
	}
	user.MustNotLeak(t, password, token)
}

func TestMetricsWithoutVault(t *testing.T) {
	t.Parallel()
	proxy, addr := lab.SharedVault(t).Proxy(t), lab.FreeAddr(t)
	proxy.Hang(t)
	user := lab.NewUser(t).Env(proxy.Env("")...)
	args := []string{"--metrics", addr, "--rule", "git.example.test=secret/ci", "--auth=jwt", "--role=ci", "--jwt-file", lab.TempFile(t, "jwt", lab.Canary())}
	user.Serve(t, args...)
	if left := sample(t, scrape(t, addr), "credd_login_seconds_left"); left != 0 {
		t.Errorf("with no login, %v seconds are left", left)
	}

	second := lab.NewUser(t).Env(proxy.Env("")...).MustFail(t, "credd", append([]string{"serve"}, args...)...)
	lab.MustContain(t, second.Stderr, "--metrics", addr)
}
