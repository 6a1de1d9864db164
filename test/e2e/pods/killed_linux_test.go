//go:build e2e

package pods

import (
	"os"
	"slices"
	"testing"

	"github.com/fsnotify/fsnotify"

	"credd/test/lab"
)

// A sidecar may be killed while any name that it ever makes exists.
func TestARestartRemovesWhatAKilledInstallLeft(t *testing.T) {
	t.Parallel()
	dir, owner := lab.Dir(t), lab.NewUser(t)
	restart := func() (files string) {
		daemon := owner.Env("CREDD_SOCKET="+dir+"/run/credd.sock").Serve(t, "--install", dir, "--remember=1h")
		daemon.Stop(t).Must(t)
		return owner.MustRun(t, "sh", "-c", `find "$0" | sort`, dir).Stdout
	}
	want := restart()

	watcher, err := fsnotify.NewWatcher()
	lab.Must(t, err)
	defer watcher.Close()
	lab.Must(t, os.Remove(dir+"/bin/credd"))
	lab.Must(t, watcher.Add(dir+"/bin"))
	lab.Must(t, watcher.Add(dir+"/share/opentofu/plugins"))
	restart()
	end := lab.WriteFile(t, dir+"/bin/end", "")
	var temporary []string
	for event := <-watcher.Events; event.Name != end; event = <-watcher.Events {
		if _, err := os.Lstat(event.Name); err != nil && !slices.Contains(temporary, event.Name) {
			temporary = append(temporary, event.Name)
		}
	}
	lab.Must(t, os.Remove(end))
	if len(temporary) == 0 {
		t.Fatal("no temporary name was seen")
	}

	for _, name := range temporary {
		lab.Must(t, os.Symlink("left", name))
	}
	if got := restart(); got != want {
		t.Errorf("the volume has\n%s\nand had\n%s", got, want)
	}
}
