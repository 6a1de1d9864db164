//go:build cluster

package cluster

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/test/lab"
)

// testDisk searches while the pods run, since their volumes go with them.
func (c *cluster) testDisk(t *testing.T, ci namespace) {
	own, marker := c.own.Password(), lab.Canary()
	// docker keeps the login in its config.json, unless some uids are refused. credd then keeps it.
	for name, annotations := range map[string]string{"open": "", "limited": `credd/allow-uids: "1000"`} {
		app := ci.startRunner(t, name, annotations)
		defer app.stop(t)
		app.runWith(t, own, "crane auth login "+ownHost+" --username=ci --password-stdin").Must(t)
		app.run(t, clone+"; cd /tmp/app; tofu init; "+push+"; "+strings.ReplaceAll(push, registryHost, ownHost)).Must(t)
		inFile := lab.Reveals(app.run(t, "cat /credd/docker/config.json").Must(t).Stdout, own)
		if inFile && annotations != "" {
			t.Error("a uid that is refused can read the login in config.json")
		}
		app.runWith(t, marker, "tee /tmp/marker /credd-data/marker /credd/docker/marker").Must(t)
	}

	secrets := []string{own, c.forge.Password(), c.registry.Password()}
	for token := range c.vaultTokens.Range {
		secrets = append(secrets, token.(string))
	}
	markers, programs := 0, 0
	walkDisk(t, func(path, content string) {
		for _, secret := range secrets {
			if lab.Reveals(content, secret) {
				t.Errorf("%s holds a secret", path)
			}
		}
		if content == marker {
			markers++
		}
		if strings.HasSuffix(path, "empty-dir/credd/bin/credd") {
			programs++
		}
	})
	// Of each pod's three markers, that in docker's folder is in memory.
	if markers != 4 || programs != 2 {
		t.Errorf("the disk has %d markers and %d copies of credd, want 4 and 2", markers, programs)
	}
}

// walkDisk reads each file of the box's root. All that is mounted on it is in
// memory, is this machine's and not the box's to write, or shows the same files again.
func walkDisk(t *testing.T, visit func(path, content string)) {
	mounts := map[string]bool{}
	for line := range strings.Lines(lab.ReadFile(t, "/proc/self/mounts")) {
		mounts[strings.Fields(line)[1]] = true
	}
	lab.Must(t, filepath.WalkDir("/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && mounts[path] && path != "/" {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			visit(path, string(content))
		}
		if os.IsNotExist(err) {
			return nil // a running program removed it
		}
		return err
	}))
}
