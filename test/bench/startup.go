package main

import (
	"os"

	"credd/test/lab"
)

// startup times `credd version`. That is what every command pays for the
// libraries that credd links, the clouds' among them.
func startup(t lab.T, r *rig) []row {
	const rounds = 500
	// A file that the linker has just written is slower to start than an installed copy.
	installed := lab.Dir(t)
	lab.Must(t, os.CopyFS(installed, os.DirFS(lab.Bin(t))))
	version := r.command(t, r.OnPath(installed), "", "credd", "version")
	version.want = "credd"
	for range rounds {
		version.record(t)
	}
	return []row{{measure: "credd version", figure: milliseconds(version.median())}}
}
