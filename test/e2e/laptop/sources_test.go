//go:build e2e

package laptop

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"credd/internal/credential"
	"credd/internal/tool"
	"credd/internal/tool/git"
	"credd/internal/tool/lookup"
	"credd/internal/tool/tofu"
	"credd/internal/userfile"
	"credd/test/lab"
)

var sourceHomes = flag.Uint64("sources.homes", 8, "how many homes each tool's sources are compared in")

func TestSourcesAgreeWithGit(t *testing.T) {
	compareSources(t, (*home).scatterGitLogins, func(h *home) (probes []probe) {
		for _, version := range lab.GitVersions {
			for _, host := range h.hosts {
				url := "https://" + host + "/team/git"
				probes = append(probes, probe{git.Program, url, h.Git(h.t, version), []string{"git", "ls-remote", url}})
			}
		}
		return probes
	})
}

func TestSourcesAgreeWithDockersFamily(t *testing.T) {
	compareSources(t, (*home).scatterDockerLogins, func(h *home) (probes []probe) {
		for _, host := range h.hosts {
			url := "https://" + host + "/team/"
			probes = append(probes,
				probe{"docker", url + "docker", h.User, []string{"docker", "manifest", "inspect", host + "/team/docker"}},
				probe{"podman", url + "skopeo", h.User, []string{"skopeo", "inspect", "--raw", "docker://" + host + "/team/skopeo"}},
				probe{"helm", url + "helm", h.User, []string{"helm", "pull", "--version=1.0.0", "oci://" + host + "/team/helm"}},
			)
			// Only a newer crane than the pinned one turns to podman's file in the config folder.
			if files := h.sharedAuthFiles(); slices.IndexFunc(files, userfile.Exists) != len(files)-1 {
				probes = append(probes, probe{"crane", url + "crane", h.User, []string{"crane", "manifest", host + "/team/crane"}})
			}
		}
		return probes
	})
}

func TestSourcesAgreeWithTofu(t *testing.T) {
	compareSources(t, (*home).scatterTofuLogins, func(h *home) (probes []probe) {
		calling := func(source string) lab.User { return h.In(lab.RootModule(source).Write(h.t, lab.Dir(h.t))) }
		for _, host := range h.hosts {
			url := "https://" + host + "/team/"
			probes = append(probes,
				probe{"tofu", url + "module", calling(host + "/team/module/aws"), []string{"tofu", "get"}},
				probe{"terraform", url + "module", calling(host + "/team/module/aws"), []string{"terraform", "get"}},
				probe{tofu.OCI, url + "oci", calling("oci://" + host + "/team/oci"), []string{"tofu", "get"}},
			)
		}
		unit := lab.Files{"terragrunt.hcl": `terraform { source = "tfr://` + h.hosts[0] + `/team/module/aws?version=1.0.0" }`}
		return append(probes, probe{
			tofu.Terragrunt, "https://" + h.hosts[0] + "/team/module", h.In(unit.Write(h.t, lab.Dir(h.t))),
			[]string{lab.Tool(h.t, "terragrunt"), "run", "--no-color", "--no-auto-init", "--", "get"},
		})
	})
}

// A probe is a real client's command that fetches a URL, and the program whose sources
// are to say which login it sends.
type probe struct {
	program, url string
	user         lab.User
	command      []string
}

// compareSources holds, in homes that scatter fills, that each client sends the login
// of the first of its sources that has one.
func compareSources(t *testing.T, scatter func(*home), probesOf func(*home) []probe) {
	t.Parallel()
	forge := lab.NewForge(t)
	var sentOne sync.Map // by program
	var tried atomic.Uint64
	t.Cleanup(func() {
		sentOne.Range(func(program, sent any) bool {
			if !sent.(bool) && tried.Load() == *sourceHomes { // -run may pick one home
				t.Errorf("in no home did %s send a login", program)
			}
			return true
		})
	})
	for seed := range *sourceHomes {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			tried.Add(1)
			w := &witness{}
			h := &home{lab.NewUser(t), t, rand.New(rand.NewPCG(seed, 1)), nil, map[string]entry{}}
			h.hosts, h.User = []string{w.listen(t, forge), w.listen(t, forge)}, h.OnPath(h.Path("bin"))
			if h.oneIn(2) {
				h.User = h.Env("XDG_CONFIG_HOME=" + h.Path("xdg"))
			}
			// credd's helpers are among the sources, and have no login of Vault's for these hosts.
			h.WriteFile(t, h.configHome()+"/credd/credd.hcl",
				fmt.Sprintf("vault { address = %q }\n", "unix://"+h.Path("no-vault.sock"))+lab.Rule("elsewhere.test", "kv/none"))
			scatter(h)

			probes := probesOf(h)
			for i, sources := range h.sourcesOf(probes) {
				p := probes[i]
				sent, said := w.sentBy(t, p)
				if sentOne.LoadOrStore(p.program, false); sent != "" {
					sentOne.Store(p.program, true)
				}
				if !h.firstGives(sources, p, sent) {
					t.Errorf("%q sends %q %v, and its sources are:\n%+v\n%s", p.command, sent, h.entries[sent], sources, said)
				}
			}
			if t.Failed() {
				t.Log(h.Environ(), h.MustRun(t, "find", h.Root, "-type", "f", "-size", "-8", "-exec", "tail", "-vn+1", "{}", "+").Stdout)
			}
		})
	}
}

// sentBy returns the password that a client sends, or "", and the client's complaints.
func (w *witness) sentBy(t *testing.T, p probe) (password, stderr string) {
	w.forget()
	stderr = p.user.Run(t, p.command[0], p.command[1:]...).Stderr
	address := credential.ParseAddress(p.url)
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent[question{address.Host, address.Path}], stderr
}

// firstGives reports whether the first source that has a login has the one that was sent.
func (h *home) firstGives(sources []listedSource, p probe, sent string) bool {
	for _, s := range sources {
		switch {
		case s.Kind == lookup.Credd:
		case s.Kind == lookup.Helper:
			if password := h.ask(s, p); password != "" {
				return password == sent
			}
		case s.Username+s.Password != "":
			return s.Password == sent
		default: // credd knows where the login is, and does not read it
			return sent != "" && h.entries[sent].file == s.File && h.entries[sent].key == cmp.Or(s.Key, s.What)
		}
	}
	return sent == ""
}

// ask returns the password that one of the home's scripts has for a probe, or "".
func (h *home) ask(helper listedSource, p probe) string {
	command, servers := helper.Command, helper.Servers
	if name, isGits := strings.CutPrefix(helper.What, "the helper "); isGits && p.program == git.Program {
		command = []string{"git-credential-" + strings.Trim(name, `"`), "get"}
	} else if strings.HasPrefix(helper.What, "docker-credential-") && command == nil {
		command = []string{helper.What, "get"} // as credd's helper would
	}
	if command == nil || command[0] == "docker-credential-" { // the client cannot run it
		return ""
	}
	if servers == nil {
		servers = []string{credential.ParseAddress(p.url).Host}
	}
	for _, server := range servers {
		if password := scriptedPassword.FindString(h.Stdin(server).Run(h.t, command[0], command[1:]...).Stdout); password != "" {
			return password
		}
	}
	return ""
}

// A listedSource is a lookup.Source with its password in the clear.
type listedSource struct {
	Kind               lookup.Kind
	What, File, Key    string
	Username, Password string
	Command, Servers   []string
}

// listSourcesFlag makes this program run listSources. A tool's model reads the
// environment of its process, which tests that run side by side cannot share.
const listSourcesFlag = "-list-sources"

func (h *home) sourcesOf(probes []probe) [][]listedSource {
	self, err := os.Executable()
	lab.Must(h.t, err)
	args := []string{listSourcesFlag}
	for _, p := range probes {
		args = append(args, p.program, p.url)
	}
	return lab.Decode[[][]listedSource](h.t, h.MustRun(h.t, self, args...).Stdout)
}

// listSources prints the sources for each pair of a program and a URL.
func listSources(args []string) {
	machine := tool.Read(lookup.Scope{Home: os.Getenv("HOME")})
	lists := make([][]listedSource, len(args)/2)
	for i := range lists {
		program := machine.Program(args[2*i])
		if program.Err != nil {
			continue // it stops before it sends anything
		}
		for _, s := range program.Sources(args[2*i+1]) {
			listed := listedSource{s.Kind, s.What, s.Place, "", s.Login.Username, s.Login.Password.Reveal(), s.Command, s.Servers}
			if s.Entry != nil {
				listed.File, listed.Key = s.Entry.File, s.Entry.Key
			}
			lists[i] = append(lists[i], listed)
		}
	}
	_ = json.NewEncoder(os.Stdout).Encode(lists) // the test fails on a short answer
}
