// Command bench measures credd beside the programs that it could be replaced
// by, and prints each figure beside its target. It exits with 1 if one is
// missed. It needs Linux, and a machine that is doing nothing else.
package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/pflag"

	"credd/test/lab"
)

// A row is one line of the table. One with no target is there for comparison.
type row struct {
	measure, figure, target string
	holds                   bool
}

var parts = []struct {
	name    string
	measure func(lab.T, *rig) []row
}{
	{"helpers", helpers},
	{"git", lsRemote},
	{"rate", rate},
	{"scale", scale},
	{"idle", idle},
	{"cold", cold},
	{"startup", startup},
	{"logins", logins},
	{"sidecar", sidecar},
	{"check", check},
	{"import", imports},
	{"doctor", doctors},
}

func main() {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	only := pflag.StringSlice("only", nil, "run just these `parts`: "+strings.Join(names, ", "))
	echoAt := pflag.String("echo", "", "be the bare echo server, at this `socket`")
	pflag.Parse()
	lab.Program(func(t lab.T) {
		if *echoAt != "" {
			serveEcho(t, *echoAt)
		}
		r := newRig(t)
		var rows []row
		for _, part := range parts {
			if len(*only) == 0 || slices.Contains(*only, part.name) {
				t.Logf("measuring: %s", part.name)
				rows = append(rows, part.measure(t, r)...)
			}
		}
		fmt.Printf("\n%s/%s, %d cores, %s, %s\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(),
			r.MustRun(t, "vault", "version").Line())
		if missed := report(rows); missed > 0 {
			t.Fatalf("targets missed: %d", missed)
		}
	})
}

func report(rows []row) (missed int) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "MEASURE\tFIGURE\tTARGET\t")
	for _, r := range rows {
		var verdict string
		switch {
		case r.holds:
			verdict = "ok"
		case r.target != "":
			verdict = "MISSED"
			missed++
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.measure, r.figure, r.target, verdict)
	}
	return missed
}

func median[V ~int64 | ~float64](values []V) V {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
