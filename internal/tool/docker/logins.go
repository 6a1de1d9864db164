package docker

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// Logins describes the logins in docker's config.json, and in the auth.json files
// of podman, skopeo and buildah. Those three look in their own files first, and
// then in docker's, which is where they find credd's helper.
func Logins() credfile.Finder {
	return credfile.Finder{
		Client:   credential.Docker,
		Formats:  []*credfile.Format{loginFormat()},
		Find:     findLogins,
		Guard:    func(home string, logins []*credfile.Login) { guard(logins, keysAt(ownConfigFile(home))) },
		Writable: true,
	}
}

const authFileVariable = "REGISTRY_AUTH_FILE"

// podmanFiles returns podman's own files, in the order in which it reads them.
func podmanFiles(home string) []string {
	named := os.Getenv(authFileVariable)
	switch {
	case named != "":
		return []string{named}
	case os.Getenv("XDG_RUNTIME_DIR") != "":
		return sharedAuthFiles(home)
	}
	withoutSession := filepath.Join("/run/containers", strconv.Itoa(os.Getuid()), "auth.json")
	return append([]string{withoutSession}, sharedAuthFiles(home)...)
}

func findLogins(home string) []*credfile.File {
	path := ownConfigFile(home)
	own := keysAt(path)
	files := loginFormat().Read(append([]string{path}, podmanFiles(home)...)...)

	var podmans []*credfile.Login
	for _, file := range files {
		if file.Path == path {
			judgeOwn(file.Logins, own)
		} else {
			judgePodmans(file.Logins, keysAt(file.Path), own)
			podmans = append(podmans, file.Logins...)
		}
	}
	shadowAcrossFiles(podmans)

	for _, l := range credfile.Logins(files) {
		_, host, _ := credential.SplitURL(l.URL)
		switch target, _ := l.Target(); {
		case strings.Contains(l.Pattern, "*"):
			l.URL, l.Pattern, l.Unused = "", "", "only the kubelet reads a key with a wildcard"
		case target.Path != nil:
			l.Pattern = host
			l.Unfit = cmp.Or(l.Unfit, "it is for one repository, and docker tells a helper only the host")
		}
		l.Unwired = cmp.Or(l.Unwired, whyUnwired(own, host))
	}
	guard(credfile.Logins(files), own)
	if wiring.Installed("tofu") {
		guardTofu(credfile.Logins(files))
	}
	return files
}

// keysAt returns no keys for a file that is missing or broken.
func keysAt(path string) Keys {
	raw, _ := userfile.ReadRaw(path)
	text, _ := userfile.Decode(raw)
	c, err := ParseConfig(text)
	if err != nil {
		return Keys{}
	}
	return c.Keys
}

// helperFor returns the helper that credHelpers names for a host, if any.
func (k Keys) helperFor(host string) string {
	for _, spelling := range append(slices.Clone(spellings(normalHost(host))), host) {
		if k.Helpers[spelling] != "" {
			return k.Helpers[spelling]
		}
	}
	return ""
}

// judgeOwn judges the logins in docker's config.json.
func judgeOwn(logins []*credfile.Login, own Keys) {
	for _, l := range logins {
		l.Standing = credfile.Guarded
		if helper := cmp.Or(own.helperFor(l.Host()), own.Store); helper != "" {
			l.Unused = cmp.Or(l.Unused, "docker asks docker-credential-"+helper+" in its place")
		}
	}
	judgeFile(logins)
}

// judgePodmans judges the logins in one of podman's files.
func judgePodmans(logins []*credfile.Login, file, own Keys) {
	for _, l := range logins {
		l.Standing, l.BesideCredd = credfile.Preferred, own.Store == wiring.HelperName
		if helper := file.helperFor(l.Host()); helper != "" {
			l.Unused = cmp.Or(l.Unused, "podman asks docker-credential-"+helper+" in its place")
		}
		if os.Getenv(authFileVariable) != "" {
			l.Unwired = "podman does not call credd while " + authFileVariable + " is set"
		}
	}
	judgeFile(logins)
}

// loginKeepers are the stores that have only what `docker login` gave them, which
// docker marks in auths. Any other, such as ecr-login, may have a login for any host.
var loginKeepers = []string{"desktop", "desktop.exe", "osxkeychain", "pass", "secretservice", "wincred"}

// guard holds back each login whose rule would cost docker the one that it has.
func guard(logins []*credfile.Login, own Keys) {
	marked := map[string]bool{}
	for _, l := range own.Logins {
		marked[normalHost(l.Server)] = true
	}
	isInstalled := wiring.Installed(wiring.DockerHelper)
	for _, l := range logins {
		helper := own.helperFor(l.Host())
		if helper == "" && (marked[l.Host()] || !slices.Contains(loginKeepers, own.Store)) {
			helper = own.keyring()
		}
		switch {
		case helper != "" && helper != wiring.HelperName:
			l.Unfit = "a rule would hide the login that docker gets from docker-credential-" + helper
		case !isInstalled:
			l.Unfit = notOnPath
		}
	}
}

// guardTofu holds back docker's login where podman has another user's. tofu takes
// podman's for its OCI sources, until it is wired to ask credd for that host.
func guardTofu(logins []*credfile.Login) {
	podmans := map[string]*credfile.Login{}
	for _, l := range logins {
		if l.InUse() && l.Standing == credfile.Preferred && l.URL == l.Pattern {
			podmans[l.Pattern] = l
		}
	}
	for _, l := range logins {
		other := podmans[l.Pattern]
		if other != nil && other.Credential.Username != l.Credential.Username {
			l.Unfit = cmp.Or(l.Unfit, "a rule would hide from tofu the login at "+other.Where())
		}
	}
}

const notOnPath = wiring.DockerHelper + " is not on PATH, so docker could not ask credd"

// shadowAcrossFiles follows podman, which takes the longest key that fits from the
// first file that has any.
func shadowAcrossFiles(logins []*credfile.Login) {
	contains := func(outer, inner *credfile.Login) bool {
		a, _ := outer.Target()
		b, _ := inner.Target()
		return a.Contains(b)
	}
	credfile.Shadow(logins, func(earlier, later *credfile.Login) bool {
		return earlier.File != later.File && contains(earlier, later)
	})
	for _, l := range logins {
		if target, _ := l.Target(); target.Path == nil {
			continue
		}
		for _, wider := range logins {
			if wider != l && contains(wider, l) {
				l.Hides = append(l.Hides, wider)
			}
		}
	}
}

func whyUnwired(own Keys, host string) string {
	switch {
	case own.Helpers[host] != wiring.HelperName:
		return "docker's credHelpers does not name credd for this host; see `credd doctor`"
	case !wiring.Installed(wiring.DockerHelper):
		return notOnPath
	}
	return ""
}
