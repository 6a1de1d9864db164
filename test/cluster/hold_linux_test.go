//go:build cluster

package cluster

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"credd/internal/failure"
	"credd/test/lab"
)

var hold = flag.Bool("hold", false, "leave the cluster running after the tests")

const (
	enterScript = "dist/cluster/enter" // in the checkout
	adminScript = "/run/admin"         // in the box
	endFile     = "/run/end"
)

// writeEnterScript runs outside the box, where its pid is known.
func writeEnterScript(checkout string, pid int) error {
	script := fmt.Sprintf(`#!/bin/sh
exec nsenter --target %d --user --mount --net --pid --uts --ipc --cgroup env -i TERM="${TERM-}" /bin/sh %s "$@"
`, pid, adminScript)
	return os.WriteFile(checkout+"/"+enterScript, []byte(script), 0o755)
}

// hold keeps the cluster until someone ends it.
func (c *cluster) hold(t *testing.T) {
	var script strings.Builder
	for _, variable := range c.admin.Environ() {
		fmt.Fprintln(&script, "export", failure.ShellWord(variable))
	}
	fmt.Fprintln(&script, `cd && exec "${@:-bash}"`)
	lab.WriteFile(t, adminScript, script.String())

	fmt.Printf(`
The cluster is running. In another terminal, as root, from the checkout:

  %[1]s                      a shell with kubectl, helm, vault and crane
  %[1]s kubectl get pods -A  one command
  %[1]s touch %[2]s       ends it, as Ctrl-C here does

That shell has the guide's files in its HOME, and sees the checkout at %[3]s.

`, enterScript, endFile, lab.Checkout(t))
	for _, err := os.Stat(endFile); err != nil; _, err = os.Stat(endFile) {
		time.Sleep(time.Second)
	}
}
