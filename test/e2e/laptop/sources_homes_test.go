//go:build e2e

package laptop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"credd/test/lab"
)

// These homes have several logins for each host, so that the order of the places shows.

var scriptedPassword = regexp.MustCompile(`scripted-\d+`)

// times calls add from none to most times.
func (h *home) times(most int, add func()) {
	for range h.random.IntN(most + 1) {
		add()
	}
}

func (h *home) scatterGitLogins() {
	section := func() string {
		host := h.pick(h.hosts...)
		return h.pick("", "", ` "https://`+host+`"`, ` "https://`+host+`/"`, ` "https://`+host+`/team"`,
			` "https://`+host+`/other"`, ` "http://`+host+`"`, ` "https://bob@`+host+`"`)
	}
	helper := func() string {
		name := h.password("scripted", entry{})
		h.script("bin/git-credential-"+name, h.pick("echo username=me; echo password="+name, ":"))
		return h.pick(name, name, "", "vault", "store", "store", "store --file ~/own-store", "!git credential-store")
	}
	for _, file := range []string{h.configHome() + "/git/config", h.Path("included"), h.Path(".gitconfig")} {
		var text string
		h.times(5, func() {
			switch h.random.IntN(14) {
			case 0:
				login := lab.BasicAuth("me", h.password("header", entry{key: "the Authorization extraHeader", file: file}))
				text += fmt.Sprintf("[http%s]\n\textraHeader = %s\n", section(), h.pick("Authorization: Basic "+login, "X-Other: 1", ""))
			case 1:
				password, host := h.password("url", entry{key: "the login of an insteadOf", file: file}), h.pick(h.hosts...)
				text += fmt.Sprintf("[url \"https://me:%s@%s\"]\n\tinsteadOf = https://%[2]s\n", password, host+h.pick("/", "/team/", "/other/"))
			case 2, 3:
				text += fmt.Sprintf("[credential%s]\n\tuseHttpPath = %s\n", section(), h.pick("true", "true", "false"))
			case 4:
				text += fmt.Sprintf("[credential%s]\n\tusername = %s\n", section(), h.pick("me", "bob"))
			case 5:
				if filepath.Base(file) != "included" {
					text += fmt.Sprintf("[include]\n\tpath = %s\n", h.Path("included"))
				}
			default:
				text += fmt.Sprintf("[credential%s]\n\thelper = %s\n", section(), helper())
			}
		})
		h.save(file, text)
	}
	if h.oneIn(4) {
		h.User = h.Env("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0="+helper())
	}
	for _, file := range []string{".git-credentials", h.configHome() + "/git/credentials", "own-store"} {
		var text string
		h.times(5, func() {
			text += fmt.Sprintf("%s://%s:%s@%s%s\n", h.pick("https", "https", "https", "http"), h.pick("me", "bob"),
				h.password("store", entry{}), h.pick(h.hosts...), h.pick("", "", "/", "/team/git", "/team"))
		})
		h.WriteFile(h.t, file, text)
	}
	if h.oneIn(3) {
		var text string
		h.times(2, func() {
			machine := h.pick("127.0.0.1", "other.test", h.hosts[0])
			text += fmt.Sprintf("machine %s login %s password %s\n", machine, h.pick("me", "bob"), h.password("netrc", entry{}))
		})
		h.save(".netrc", text+h.pick("", "", "default login me password "+h.password("netrc", entry{})+"\n"))
	}
}

// dockerHelper installs a helper that has a login for most hosts, and returns its name.
func (h *home) dockerHelper(name string) string {
	script := `case "$(cat)" in` + "\n"
	for _, host := range h.hosts {
		if !h.oneIn(4) {
			script += fmt.Sprintf("%s|https://%[1]s) echo '{\"Username\": \"me\", \"Secret\": %q}';;\n", host, h.password("scripted", entry{}))
		}
	}
	h.script("bin/docker-credential-"+name, script+"*) echo credentials not found in native keychain; exit 1;; esac")
	return name
}

func (h *home) anyDockerHelper() string {
	return h.pick("vault", h.dockerHelper(fmt.Sprint("ring", len(h.entries))), h.dockerHelper(fmt.Sprint("keys", len(h.entries))))
}

// scatterAuthFiles gives some of these paths a file in docker's format.
func (h *home) scatterAuthFiles(paths ...string) {
	for _, path := range paths {
		if h.oneIn(2) {
			continue
		}
		file := h.inlineLogins(path)
		if h.oneIn(4) {
			file.Store = h.anyDockerHelper()
		}
		for _, host := range h.hosts {
			switch h.random.IntN(10) {
			case 0, 1:
				file.Helpers[host] = h.anyDockerHelper()
			case 2:
				file.Helpers[host] = ""
			case 3:
				file.Auths[host] = map[string]string{} // as `docker login` marks one that a helper holds
			}
		}
		h.saveJSON(path, file)
	}
}

func (h *home) sharedAuthFiles() []string {
	return []string{h.Path(".docker/config.json"), h.RuntimeDir + "/containers/auth.json", h.configHome() + "/containers/auth.json"}
}

// inlineAuths returns a file in which some hosts have the plainest kind of entry.
func (h *home) inlineAuths() string {
	auths := map[string]map[string]string{}
	h.times(2, func() {
		auths[h.pick(h.hosts...)] = map[string]string{"auth": lab.BasicAuth("me", h.password("plain", entry{}))}
	})
	text, _ := json.Marshal(map[string]map[string]map[string]string{"auths": auths})
	return string(text)
}

func (h *home) scatterDockerLogins() {
	h.scatterAuthFiles(append(h.sharedAuthFiles(), h.configHome()+"/helm/registry/config.json")...)
	for _, variable := range []string{"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "HELM_REGISTRY_CONFIG"} {
		if path := h.Path(variable + "/config.json"); h.oneIn(5) {
			h.scatterAuthFiles(path)
			if variable == "DOCKER_CONFIG" {
				path = filepath.Dir(path)
			}
			h.User = h.Env(variable + "=" + path)
		}
	}
	h.WriteFile(h.t, ".docker/credd-logins.json", h.inlineAuths())
	if h.oneIn(5) {
		h.User = h.Env("DOCKER_AUTH_CONFIG=" + h.inlineAuths())
	}
	if h.oneIn(4) {
		// docker and helm pick this one by themselves. docker marks each login that it puts there.
		h.script("bin/docker-credential-secretservice", `config=${DOCKER_CONFIG:-$HOME/.docker}/config.json
			if [ -e "$config" ] && ! grep -qF "\"$(cat)\": {}" "$config"; then echo credentials not found in native keychain; exit 1; fi
			echo '{"Username": "me", "Secret": "`+h.password("scripted", entry{})+`"}'`)
	}
	// The machine's own registries.conf is not read beside the user's.
	listed := h.pick(`"containers-auth.json"`, `"containers-auth.json"`, `"containers-auth.json", "NAME"`, `"NAME", "containers-auth.json"`)
	h.WriteFile(h.t, ".config/containers/registries.conf", "credential-helpers = ["+strings.Replace(listed, "NAME", h.anyDockerHelper(), 1)+"]\n")
}

func (h *home) scatterTofuLogins() {
	h.scatterAuthFiles(h.sharedAuthFiles()...)
	// terragrunt looks for a token under the host's name alone.
	anyHost := func() string { return h.pick(h.hosts[0], h.hosts[1], "127.0.0.1") }
	xdg := h.configHome() + "/opentofu"
	files := []string{".terraformrc", ".tofurc", xdg + "/tofurc", ".terraform.d/a.tfrc", ".terraform.d/z.tfrc", xdg + "/b.tfrc", "named.tfrc"}
	texts := map[string]string{}
	h.times(8, func() {
		texts[h.pick(files...)] += fmt.Sprintf("credentials %q {\n  token = %q\n}\n", anyHost(), h.password("block", entry{}))
	})
	// tofu refuses a second block of these kinds with the same label.
	for _, host := range h.hosts {
		for _, label := range []string{host, host + "/team", host + "/other"} {
			login := fmt.Sprintf("username = \"me\"\npassword = %q", h.password("oci", entry{}))
			if label == host && h.oneIn(2) {
				login = fmt.Sprintf("docker_credentials_helper = %q", h.anyDockerHelper())
			}
			if h.oneIn(4) {
				texts[h.pick(files...)] += fmt.Sprintf("oci_credentials %q {\n%s\n}\n", label, login)
			}
		}
	}
	if h.oneIn(3) {
		setting := h.pick("discover_ambient_credentials = false", fmt.Sprintf("docker_credentials_helper = %q", h.anyDockerHelper()),
			fmt.Sprintf("docker_style_config_files = [%q]", h.pick(h.sharedAuthFiles()...)))
		texts[h.pick(files...)] += "oci_default_credentials {\n" + setting + "\n}\n"
	}
	if h.oneIn(2) {
		name := h.pick("own", "own", "vault", "missing")
		texts[h.pick(files...)] += fmt.Sprintf("credentials_helper %q {}\n", name)
		h.script(".terraform.d/plugins/terraform-credentials-own", `echo '{"token": "`+h.password("scripted", entry{})+`"}'`)
		lab.Must(h.t, os.Symlink(lab.Bin(h.t)+"/tofu-credentials-vault", h.Path(".terraform.d/plugins/terraform-credentials-vault")))
	}
	for _, file := range files {
		if text, isUsed := texts[file]; isUsed {
			h.save(file, text)
		}
	}
	if h.oneIn(2) {
		h.save(h.pick(".terraform.d", xdg)+"/credentials.tfrc.json",
			fmt.Sprintf(`{"credentials": {%q: {"token": %q}}}`, anyHost(), h.password("login", entry{})))
	}
	for _, variable := range []string{"TF_TOKEN_" + strings.ReplaceAll(anyHost(), ".", "_"), "TG_TF_REGISTRY_TOKEN"} {
		if h.oneIn(4) {
			h.User = h.Env(variable + "=" + h.password("variable", entry{}))
		}
	}
	if h.oneIn(6) {
		h.User = h.Env("TF_CLI_CONFIG_FILE=" + h.Path("named.tfrc"))
	}
}
