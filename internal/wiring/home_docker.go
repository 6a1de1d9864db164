package wiring

import (
	"cmp"
	"encoding/json"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

const forceHint = "run `credd setup --force`; `credd setup --undo` puts it back"

// ReadDockerConfig parses a config.json, which need not exist.
func ReadDockerConfig(path string) (c *DockerConfig, exists bool, err error) {
	text, exists, err := readFile(path)
	if err != nil {
		return nil, false, err
	}
	if c, err = ParseDockerConfig([]byte(text)); err != nil {
		return nil, exists, unparsable(path, err)
	}
	return c, exists, nil
}

func (h *Home) wireDocker(n Needs) error {
	path := ownDockerFile(h.dir)
	record := h.ledger.Docker[path]
	if record == nil && !n.WantsDocker() {
		return nil
	}
	c, exists, err := ReadDockerConfig(path)
	if err != nil {
		return err
	}
	if record == nil {
		_, had := c.helpers()
		record = &dockerEdit{MadeHelpers: !had}
		if text, _, _ := readFile(path); exists && strings.TrimSpace(text) == "" {
			record.Blank = &text
		}
		h.ledger.Docker[path] = record
	}
	before := string(c.bytes())
	user := record.revert(c.view())
	record.change(c, h.wantedDocker(n, user, c.view(), path))
	if _, err := exec.LookPath(DockerHelper); err != nil && n.WantsDocker() {
		h.notef("add "+h.bin+" to PATH", "docker will not find %s", DockerHelper)
	}
	if string(c.bytes()) == before {
		return nil
	}
	if !replaceable(path) {
		keys := strings.Join(strings.Fields(dockerKeys(string(c.bytes()))), " ")
		h.notef("give its source these keys: "+keys, "docker is not wired: %s cannot be written", path)
		delete(h.ledger.Docker, path)
		return nil
	}
	return h.write(Change{Path: path, after: string(c.bytes()), mode: 0o600, view: dockerKeys})
}

// wantedDocker returns the keys that n calls for, on top of the user's own. What
// is in force already needs no second --force.
func (h *Home) wantedDocker(n Needs, user, now *DockerKeys, path string) *DockerKeys {
	want := user.view()
	for _, host := range n.DockerHosts() {
		server, inline := user.InlineLogin(host)
		switch other := user.Helpers[host]; {
		case h.Force || now.Helpers[host] == HelperName:
		case other != "":
			h.notef(forceHint, "docker is not wired for %s: %s gives it to docker-credential-%s", host, path, other)
			h.leftAlone = append(h.leftAlone, host)
			continue
		case inline:
			h.notef("run `docker logout "+server+"` and then `credd setup`, or "+forceHint,
				"docker is not wired for %s: that would hide the login for it in %s", host, path)
			h.leftAlone = append(h.leftAlone, host)
			continue
		}
		want.Helpers[host] = HelperName
	}
	switch hasInline := slices.ContainsFunc(user.Logins, isInline); {
	case !n.DockerStore():
		if len(want.Helpers) > 0 && user.Store == "" && (keyringIn(now) != "" || user.isBlank()) {
			// docker looks for a keyring only while its config has no credHelpers.
			want.Store = cmp.Or(keyringIn(now), detectKeyring())
		}
	case h.Force || now.Store == HelperName || user.Store == "" && !hasInline:
		want.takeStore()
	case user.Store != "":
		h.notef(forceHint, "docker is wired for exact hosts only: wildcards, paths and remembered logins need credsStore, which is %q in %s", user.Store, path)
	default:
		h.notef(forceHint, "docker is wired for exact hosts only: wildcards, paths and remembered logins need credsStore, which would hide the logins in %s", path)
	}
	return want
}

// keyringIn returns the credsStore, unless it is credd.
func keyringIn(c *DockerKeys) string {
	if c.Store == HelperName {
		return ""
	}
	return c.Store
}

// detectKeyring returns the store that the docker command picks by itself.
func detectKeyring() string {
	name := "secretservice"
	if _, err := exec.LookPath("pass"); err == nil {
		name = "pass"
	}
	if runtime.GOOS == "darwin" {
		name = "osxkeychain"
	}
	if _, err := exec.LookPath("docker-credential-" + name); err != nil {
		return ""
	}
	return name
}

// revert takes out of keys the edits that are still as setup made them.
func (r *dockerEdit) revert(keys *DockerKeys) *DockerKeys {
	if r.Store != nil && keys.Store == r.Store.Set {
		keys.Store = r.Store.Was
	}
	for host, e := range r.Helpers {
		if keys.Helpers[host] != e.Set {
			continue
		}
		if keys.Helpers[host] = e.Was; e.Was == "" {
			delete(keys.Helpers, host)
		}
	}
	return keys
}

// change gives c the keys of want, and records how they differ from the user's.
func (r *dockerEdit) change(c *DockerConfig, want *DockerKeys) {
	user := r.revert(c.view())
	r.Store, r.Helpers = nil, map[string]edit{}
	if want.Store != user.Store {
		r.Store = &edit{user.Store, want.Store}
	}
	for host, helper := range want.Helpers {
		if helper != user.Helpers[host] {
			r.Helpers[host] = edit{user.Helpers[host], helper}
		}
	}
	c.adopt(want)
	if helpers, ok := c.helpers(); ok && r.MadeHelpers && len(helpers.Members) == 0 {
		c.root().remove(helpersKey)
	}
}

func (h *Home) unwireDocker(path string) error {
	c, exists, err := ReadDockerConfig(path)
	if err != nil || !exists {
		return err
	}
	record := h.ledger.Docker[path]
	before, user := string(c.bytes()), record.revert(c.view())
	if user.Store == "" && keyringIn(&c.DockerKeys) != "" && len(c.Logins) > 0 {
		user.Store = c.Store // logins have gone into the keyring since
	}
	record.change(c, user)
	if string(c.bytes()) == before {
		return nil
	}
	after, blank := string(c.bytes()), len(c.root().Members) == 0
	if blank && record.Blank != nil {
		after = *record.Blank
	}
	return h.restore(Change{Path: path, after: after, view: dockerKeys}, blank)
}

// dockerKeys returns just the keys that setup changes.
func dockerKeys(text string) string {
	c, err := ParseDockerConfig([]byte(text))
	if err != nil {
		return ""
	}
	keys, _ := json.MarshalIndent(c.DockerKeys, "", "  ") // strings only
	return string(keys)
}
