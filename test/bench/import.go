package main

import (
	"fmt"
	"strings"
	"time"

	"credd/test/lab"
)

// imports times `credd import --remove` on a .git-credentials with many logins of one host.
func imports(t lab.T, _ *rig) []row {
	const (
		small, large = 300, 3000
		rounds       = 3
		most         = 1.5 * large / small // linear, with room for noise
	)
	shapes := []struct{ name, line string }{
		{"accounts", "https://user%d:password%[1]d@git.test\n"},
		{"repositories", "https://me:password%d@git.test/team/app%[1]d.git\n"},
	}
	var rows []row
	for _, shape := range shapes {
		var times [2][]time.Duration
		for range rounds {
			for i, logins := range []int{small, large} {
				times[i] = append(times[i], timeImport(t, shape.line, logins))
			}
		}
		short, long := median(times[0]), median(times[1])
		ratio := float64(long) / float64(short)
		rows = append(rows, row{
			measure: "import, 3,000 " + shape.name + " of a host against 300",
			figure:  fmt.Sprintf("%d ms, %.1fx", long.Milliseconds(), ratio),
			target:  fmt.Sprintf("at most %.0fx", most), holds: ratio <= most,
		})
	}
	return rows
}

func timeImport(t lab.T, line string, logins int) time.Duration {
	home := lab.NewRig(t)
	home.Allow(t)
	home.VaultLogin(t)
	var lines strings.Builder
	for i := range logins {
		fmt.Fprintf(&lines, line, i)
	}
	home.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n\tuseHttpPath = true\n")
	file := home.WriteFile(t, ".git-credentials", lines.String())

	began := time.Now()
	home.MustRun(t, "credd", "import", "--to", home.KV+"/me", "--remove")
	took := time.Since(began)
	if lab.ReadFile(t, file) != "" {
		t.Fatalf("import left some of %d logins on disk", logins)
	}
	home.MustRun(t, "credd", "stop")
	return took
}
