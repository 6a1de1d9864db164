package tofu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"credd/internal/credential"
	"credd/internal/tool/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// WireCommand changes the user's home, since no variable adds a helper to tofu.
// The helper's link stays there, as it does nothing without a block.
//
// The blocks are in a drop-in of their own. Each command holds a shared lock on its
// folder, and whoever finds the folder unlocked removes that drop-in.
func (Tool) WireCommand(c *wiring.Command, n wiring.Needs) error {
	if !n.Wants(credential.Tofu) {
		return nil
	}
	notes, err := wireHomeForCommand(c, n)
	// The command may well not be tofu, so a failure here does not stop it.
	if err != nil {
		notes = append(notes, fmt.Errorf("tofu is not wired: %w", err))
	}
	// Where it is not on PATH it is still wired, for a command that brings its own.
	if wiring.Installed(string(OpenTofu), string(Terraform)) {
		c.Notes = append(c.Notes, notes...)
	}
	return nil
}

func wireHomeForCommand(c *wiring.Command, n wiring.Needs) (wiring.Notes, error) {
	plan, err := c.ChangeHome(func(p *wiring.Plan) error {
		planLinks(p, n)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var notes wiring.Notes
	if len(plan.Changes) > 0 {
		notes.Addf("", "put tofu's helper in ~/.terraform.d, since no variable can add one; "+
			"it holds no secret, and `credd setup --undo` removes it")
	}
	notes = append(notes, plan.Notes...)

	lock, err := os.Open(dropInDir(plan.Home))
	if err != nil {
		return notes, err
	}
	_ = userfile.Share(lock) // NFS may refuse
	c.Locks = append(c.Locks, lock)
	plan, err = c.ChangeHome(func(p *wiring.Plan) error { return addBlocks(p, n) })
	if err != nil {
		return notes, err
	}
	return append(notes, plan.Notes...), nil
}

// addBlocks only adds to the commands' drop-in, which others may be using.
func addBlocks(p *wiring.Plan, n wiring.Needs) error {
	has, err := blocksAtHome(p, n)
	if err != nil {
		return err
	}
	blocks := helperBlock(n, has) + ociBlocks(n, has)
	if docker.HasWildcard(n) && !has.OCIDefault {
		// credd is about to be the default, in place of docker's credsStore.
		keyring, hosts := docker.KeyringHosts(p.Home)
		taken := slices.Concat(has.OCIHosts, docker.Hosts(n))
		blocks += hostBlocks(hosts, keyring, taken)
	}
	old, err := userfile.Load(runDropIn(p.Home))
	if err == nil && blocks != "" {
		p.Write(old, cmp.Or(old.Text, wiring.Generated)+blocks, wiring.FileOptions{Mode: 0o644})
	}
	return err
}

func runDropIn(home string) string { return filepath.Join(dropInDir(home), runDropInName) }

// UnwireCommand removes the commands' drop-in, unless one of them is still running.
func (Tool) UnwireCommand(c *wiring.Command) error {
	isUnused := func(home string) bool { return userfile.Exists(runDropIn(home)) && !commandIsRunning(home) }
	home, _ := os.UserHomeDir()
	if home == "" || !isUnused(home) {
		return nil
	}
	_, err := c.ChangeHome(func(p *wiring.Plan) error {
		if isUnused(p.Home) { // another command may have started meanwhile
			p.RemoveIfMade(runDropIn(p.Home))
		}
		return nil
	})
	return err
}

func commandIsRunning(home string) bool {
	dir, err := os.Open(dropInDir(home))
	if err != nil {
		return false
	}
	defer dir.Close()
	return errors.Is(userfile.TryLock(dir), userfile.ErrLocked)
}

// trimRunDropIn takes out of the commands' drop-in the blocks that the lasting
// one is to have, since tofu refuses a block that it finds twice.
func trimRunDropIn(p *wiring.Plan, lasting string) error {
	old, err := userfile.Load(runDropIn(p.Home))
	switch {
	case err != nil || !old.Exists:
		return err
	case !commandIsRunning(p.Home):
		p.RemoveIfMade(old.Path)
	default:
		p.Write(old, wiring.Generated+blocksNotIn(old.Text, lasting), wiring.FileOptions{})
	}
	return nil
}
