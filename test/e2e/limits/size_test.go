//go:build e2e && linux

package limits

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
	"credd/test/lab/load"
)

// padded returns a secret of exactly n bytes.
func padded(n int) string {
	canary := lab.Canary()
	return canary + strings.Repeat("x", n-len(canary))
}

func TestHelperInputIsLimitedTo1MiB(t *testing.T) {
	t.Parallel()
	r := newRig(t).serve(t, `cache { remember = "1h" }`)
	for _, c := range []struct {
		helper, store, get string
		args               []string
	}{
		{"git-credential-vault", "protocol=https\nhost=own.test\nusername=u\npassword=%s\n", "protocol=https\nhost=own.test\n", nil},
		{"docker-credential-vault", `{"ServerURL":"own.test","Username":"u","Secret":"%s"}`, "own.test", nil},
		{"tofu-credentials-vault", `{"token":"%s"}`, "", []string{"own.test"}},
	} {
		run := func(verb, input string) lab.Result {
			return r.Stdin(input).Run(t, c.helper, append([]string{verb}, c.args...)...)
		}
		fits := padded(load.MiB - len(fmt.Sprintf(c.store, "")))
		run("store", fmt.Sprintf(c.store, fits)).Must(t)
		mustRefuse(t, run("store", fmt.Sprintf(c.store, fits+"x")), "1 MiB")
		mustRefuse(t, run("store", fmt.Sprintf(c.store, padded(32*load.MiB))), "1 MiB")
		if got := run("get", c.get); !strings.Contains(got.Stdout, fits) {
			t.Errorf("%s lost a login of 1 MiB: %.1000s", c.helper, got)
		}
	}
	r.mustAnswer(t)
}

// It runs alone: a Vault that the other tests keep busy cannot send 16 MiB in time.
func TestASecretIsLimitedTo1MiB(t *testing.T) {
	r := newRig(t).serve(t)
	fits := padded(load.MiB - len(`{"password":""}`))
	r.Vault.Put(t, r.KV+"/fits.example.test", lab.Data{"password": fits})
	huge := lab.Data{"password": r.password}
	for i := range 16 { // Vault takes no longer string
		huge[fmt.Sprint("field", i)] = fits
	}
	r.Vault.Put(t, r.KV+"/huge.example.test", huge)

	if got := r.gitGet(t, "fits.example.test"); !strings.Contains(got.Stdout, "password="+fits+"\n") {
		t.Errorf("a secret of 1 MiB did not arrive whole: %.1000s", got)
	}
	mustRefuse(t, r.gitGet(t, "huge.example.test"), "1 MiB")
	r.mustAnswer(t)
}

// manyRules returns as many rules as fit in size bytes.
func manyRules(kv string, size int) string {
	var text strings.Builder
	for i := 0; ; i++ {
		rule := fmt.Sprintf("rule %q { path = \"%s/%s\" }\n", load.Host(i), kv, goodHost)
		if text.Len()+len(rule) > size {
			return text.String()
		}
		text.WriteString(rule)
	}
}

func TestAConfigIsLimitedTo1MiB(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.serve(t, manyRules(r.KV, load.MiB-len(r.rule())-1))
	lab.Must(t, r.wants(r.password)(10_000))

	r.WriteConfig(t, manyRules(r.KV, 32*load.MiB))
	lab.Eventually(t, "the reload to be refused", func() bool { return strings.Contains(r.Status(t).Config.ReloadError, "1 MiB") })
	lab.Must(t, r.wants(r.password)(10_000))

	r.daemon.Stop(t).Must(t)
	mustRefuse(t, r.Run(t, "prlimit", capped(memoryCap, "serve")...), "1 MiB")
}
