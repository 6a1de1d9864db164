//go:build e2e

package lifetime

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"credd/test/lab"
)

func TestAStopAnswersTheReadThatIsUnderWay(t *testing.T) {
	t.Parallel()
	r := lab.NewRig(t)
	password := r.Put(t, "git")
	r.VaultLogin(t)
	daemon := r.Serve(t, "--rule=r.test="+r.KV+"/git")
	arrived := make(chan struct{})
	r.Intercept(t, map[string]http.HandlerFunc{r.KV + "/data/git": func(w http.ResponseWriter, req *http.Request) {
		close(arrived)
		time.Sleep(2 * time.Second) // longer than a listener waits for its callers
		r.Proxy.Forward(w, req)
	}})

	get := r.Start(t, "credd", "get", "r.test")
	<-arrived
	r.MustRun(t, "credd", "stop")
	if get.Wait(t).Must(t).Line() != password {
		t.Error("get gave another password")
	}
	daemon.Wait(t).Must(t)
}

// One from before an upgrade has only the clients' socket. Taking the link to the
// other away makes today's daemon look the same.
func TestADaemonWithNoOwnersSocketServesUntilAStopOrALogin(t *testing.T) {
	t.Parallel()
	r := lab.NewRig(t)
	r.Put(t, "git")
	r.WriteConfig(t, r.Proxy.HCL(), lab.Rule("r.test", r.KV+"/git"))
	token := r.Vault.Token(t, r.Grant(time.Hour, 0))
	for _, command := range [][]string{{"stop"}, {"login", "-"}} {
		old := r.Serve(t)
		r.Stdin(token).MustRun(t, "credd", "login", "-")
		lab.Must(t, os.Remove(r.Socket()+".owner"))
		r.MustRun(t, "credd", "get", "r.test")
		lab.MustContain(t, r.MustFail(t, "credd", "logout").Stderr, "credd stop")

		r.Stdin(token).MustRun(t, "credd", command...)
		old.Wait(t).Must(t)
	}
	r.MustRun(t, "credd", "get", "r.test")
}

func TestNoOwnersSocketIsLeftBehind(t *testing.T) {
	t.Parallel()
	u := lab.NewUser(t)
	mustHave := func(want int) {
		t.Helper()
		if found, _ := filepath.Glob(u.RuntimeDir + "/credd-owner-*"); len(found) != want {
			t.Fatalf("want %d, found %q", want, found)
		}
	}
	killed := u.Serve(t, "--remember=1m")
	killed.Signal(t, syscall.SIGKILL)
	killed.Wait(t)
	u.Serve(t, "--remember=1m")
	mustHave(1)
	u.MustRun(t, "credd", "stop")
	mustHave(0)
}
