package docker

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	helper "credd/internal/helper/docker"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// WireHome edits the user's config.json, and writes a drop-in for podman.
func (Tool) WireHome(p *wiring.Plan, n wiring.Needs) error {
	if err := wireConfig(p, n); err != nil {
		return err
	}
	return wireContainers(p, n)
}

func wireConfig(p *wiring.Plan, n wiring.Needs) error {
	records, err := wiring.LoadEdits[record](&p.Ledger, ledgerKey)
	if err != nil {
		return err
	}
	path := helper.OwnConfigFile(p.Home)
	r, wiredBefore := records[path]
	if !wiredBefore && !n.Wants(credential.Docker) {
		return nil
	}
	c, file, err := ReadConfig(path)
	if err != nil {
		return err
	}
	if !wiredBefore {
		r = newRecord(c, file)
	}
	before := c.Text()
	user := r.usersOwn(c.Keys)
	want := wantedAtHome(n, user, c.Keys)
	var removals []wiring.Change
	switch was, will := c.Store == wiring.HelperName, want.Store == wiring.HelperName; {
	case will && !was:
		r.Detected = detectedKeyring(user, c.Keys)
	case was && !will:
		want.Store = cmp.Or(want.Store, r.keyringInUse(c.Keys))
		if removals, err = returnLogins(c, path); err != nil {
			return err
		}
	}
	r.change(c, want)
	if n.Wants(credential.Docker) && !wiring.Installed(wiring.DockerHelper) {
		p.Notes.Addf("add "+p.Bin+" to PATH", "docker will not find %s", wiring.DockerHelper)
	}
	switch after := c.Text(); {
	case after == before:
	case !userfile.Replaceable(path):
		keys := strings.Join(strings.Fields(showKeys(after)), " ")
		p.Notes.Addf("give its source these keys: "+keys, "docker is not wired: %s cannot be written", path)
		return nil
	default:
		p.Write(file, after, wiring.FileOptions{Mode: 0o600, View: showKeys, ListsHosts: true})
		p.Changes = append(p.Changes, removals...)
		noteCraneFallback(p, path, want)
	}
	records[path] = r
	return wiring.SaveEdits(&p.Ledger, ledgerKey, records)
}

// wantedAtHome returns the keys that n calls for, on top of the user's own.
func wantedAtHome(n wiring.Needs, user, now Keys) Keys {
	want := user.wanted(n)
	// docker looks for a keyring only while its config has no credHelpers.
	if !needsStore(n) && len(want.Helpers) > 0 && user.Store == "" {
		want.Store = detectedKeyring(user, now)
	}
	return want
}

// detectedKeyring returns the keyring that docker uses, though the user never named it.
func detectedKeyring(user, now Keys) string {
	switch {
	case user.Store != "":
		return ""
	case now.keyring() == "" && user.isBlank():
		return helper.DetectKeyring()
	}
	return now.keyring()
}

// keyringInUse returns the detected keyring if logins have gone into it. docker
// stops looking for one once it has marked a login, so the config must name it.
func (r *record) keyringInUse(now Keys) string {
	if len(now.Logins) == 0 {
		return ""
	}
	return cmp.Or(now.keyring(), r.Detected)
}

// noteCraneFallback names the file that a first config.json hides from crane, unless
// credd now answers for each of its logins.
func noteCraneFallback(p *wiring.Plan, config string, want Keys) {
	fallback := craneFallback(p.Home)
	if fallback == "" {
		return
	}
	hidden := readAuthFile(fallback).Keys
	hidden.Logins = slices.DeleteFunc(hidden.Logins, func(l dockerconfig.Entry) bool {
		return want.Helpers[normalHost(l.Server)] == wiring.HelperName
	})
	if !hidden.isBlank() {
		p.Notes.Addf("`credd import` moves them to Vault, or `crane auth login` adds one to the new file",
			"now that there is a %s, crane no longer reads the logins in %s", config, fallback)
	}
}

// UnwireHome gives each config.json that was edited the user's own keys again.
func (Tool) UnwireHome(p *wiring.Plan) error {
	records, err := wiring.LoadEdits[record](&p.Ledger, ledgerKey)
	if err != nil {
		return err
	}
	p.RemoveIfMade(containersDropIn(p.Home))
	for _, path := range slices.Sorted(maps.Keys(records)) {
		if err := unwire(p, path, records[path]); err != nil {
			return err
		}
	}
	return nil
}

func unwire(p *wiring.Plan, path string, r record) error {
	c, file, err := ReadConfig(path)
	if err != nil || !file.Exists {
		return err
	}
	before, user := c.Text(), r.usersOwn(c.Keys)
	user.Store = cmp.Or(user.Store, r.keyringInUse(c.Keys))
	removals, err := returnLogins(c, path)
	if err != nil {
		return err
	}
	r.change(c, user)
	after, blank := c.Text(), c.doc.Len() == 0
	if after != before {
		if blank && r.Blank != nil {
			after = *r.Blank
		}
		p.Restore(file, after, blank, wiring.FileOptions{View: showKeys})
	}
	p.Changes = append(p.Changes, removals...)
	return nil
}
