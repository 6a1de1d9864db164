//go:build e2e && systemd

package packages

import (
	"regexp"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestUnitsVerify(t *testing.T) {
	t.Parallel()
	nodeUnit := lab.ReadFile(t, lab.Checkout(t)+"/packaging/kubelet/credd-node.service")
	user := lab.NewUserWithoutCredd(t)
	for manager, unit := range map[string]string{"--user": userUnit(t), "--system": nodeUnit} {
		// systemd-analyze looks for the programs on this machine, so they get their paths.
		placed := lab.TempFile(t, "credd.service", regexp.MustCompile(`(Exec\w+)=credd `).ReplaceAllString(unit, "$1="+lab.Bin(t)+"/credd "))
		// It only warns of a key that it does not know.
		if result := user.MustRun(t, "systemd-analyze", manager, "verify", placed); strings.Contains(result.Stderr, "credd.service") {
			t.Errorf("%v", result)
		}
	}

	root := lab.Files{"etc/systemd/system/credd-node.service": nodeUnit}.Write(t, lab.Dir(t))
	user.MustRun(t, "systemctl", "--root", root, "enable", "credd-node")
	lab.MustContain(t, user.MustRun(t, "systemctl", "--root", root, "is-enabled", "credd-node").Stdout, "enabled")
}
