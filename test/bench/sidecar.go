package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"credd/test/lab"
	"credd/test/lab/load"
)

// sidecar measures what credd adds to a pod's memory: its own, and the volume that
// clients write, which is a tmpfs there.
func sidecar(t lab.T, r *rig) []row {
	dir, writable := lab.Dir(t), lab.Dir(t)
	socket := dir + "/run/credd.sock"
	config := lab.TempFile(t, "credd.hcl", r.config(r.vault.Endpoint, r.kv, few))
	daemon := r.Start(t, "credd", "serve", "--install", dir, "--writable", writable, "--config", config)
	defer daemon.Stop(t)
	daemon.Await(t, func() bool { return r.Run(t, "credd", "ready", "--socket", socket).Code == 0 })
	load.Each(t, 0, few, func(i int) error {
		_, err := load.Get(socket, load.Host(i))
		return err
	})
	time.Sleep(settling)

	memory, volume := anonymous(t, daemon), pagesUnder(t, writable)
	figure := fmt.Sprintf("%.1f MiB (%.1f and %.3f)", memory+volume, memory, volume)
	return []row{
		{"idle sidecar and its volume in memory", figure, "at most 8 MiB", memory+volume <= 8},
		{measure: "  its volume on disk", figure: fmt.Sprintf("%.1f MiB", pagesUnder(t, dir))},
	}
}

// pagesUnder returns what the files under dir would take in a tmpfs, in MiB.
func pagesUnder(t lab.T, dir string) float64 {
	page := int64(os.Getpagesize())
	var pages int64
	lab.Must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			pages += (info.Size() + page - 1) / page
		}
		return err
	}))
	return float64(pages*page) / load.MiB
}
