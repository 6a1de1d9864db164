package source

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/google/go-cmp/cmp"

	"credd/internal/credential"
)

var kindNames = [...]string{"invalid", "missing", "skipped", "git", "bitbucket", "module", "tfr", "provider", "download", "oci", "image"}

func describe(s Source) string {
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", kindNames[s.Kind], s.URL, s.Version))
}

func write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatalf("cannot write %s", path)
		}
	}
	return dir
}

// mustFind compares the sources under dir/start with lines of "place kind URL version".
func mustFind(t *testing.T, dir, start string, want ...string) {
	t.Helper()
	sources, err := Find(filepath.Join(dir, start))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range sources {
		got = append(got, strings.TrimPrefix(s.Where.String(), dir+"/")+" "+describe(s))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestModuleAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"team/net/aws":                                                "module https://registry.opentofu.org/team/net/aws",
		"Git.Test:443/team/net/aws//sub":                              "module https://git.test/team/net/aws",
		"git::https://git.test/a/b.git//c?ref=v1.2":                   "git https://git.test/a/b.git v1.2",
		"git::ssh://git@git.test/a/b.git":                             "git ssh://git@git.test/a/b.git",
		"git@git.test:a/b.git?ref=main":                               "git git@git.test:a/b.git main",
		"github.com/a/b/folder?ref=v1":                                "git https://github.com/a/b.git v1",
		"git::github.com/a/b.git":                                     "git https://github.com/a/b.git",
		"oci://r.test/a/b//c?tag=1":                                   "oci https://r.test/a/b 1",
		"oci://r.test/a/b":                                            "oci https://r.test/a/b latest",
		"https://git.test/a/-/archive/v1/a.zip//a-v1":                 "download https://git.test/a/-/archive/v1/a.zip",
		"https://[::1]:8443/a?archive=tgz":                            "download https://[::1]:8443/a?archive=tgz",
		"s3::https://s3.test/bucket/a.zip":                            "skipped",
		"/opt/modules/a":                                              "skipped",
		"oci://r.test/a/b:1":                                          "invalid",
		"git::https://git.test/a.git//../b":                           "invalid",
		"git::https://git.test:port/a.git":                            "invalid",
		"https://git.test/a/b.git/":                                   "invalid",
		"ftp://git.test/a.zip":                                        "skipped",
		"p4::https://git.test/a":                                      "skipped",
		"git::work:a/b.git":                                           "skipped",
		"git::codecommit::eu-west-1://b":                              "skipped",
		"git::https://git.test/a.git?tag=v1":                          "skipped",
		"oci://r.test/a/b?version=1":                                  "skipped",
		"localterraform.com/team/net/aws":                             "skipped",
		"https://git.test/a.zip?s=" + strings.Repeat("a", maxAddress): "skipped",
		"https://git.test/a.zip?s=%0A" + strings.Repeat("a", 2100):    "download https://git.test/a.zip?s=%0A" + strings.Repeat("a", 2100),
		"git::HTTPS://git.test/a.git":                                 "git https://git.test/a.git",
		"bitbucket.org/a/b//c?ref=v1":                                 "bitbucket https://bitbucket.org/a/b v1",
		"github.com/a/b/tree/main/c":                                  "invalid",
		"git::":                                                       "invalid",
		"":                                                            "invalid",
	} {
		if got := describe(ParseModule(text, "")); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// BuildKit's own library is too slow to start for credd to link it.
func TestImagesAreReadAsBuildKitReadsThem(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("ab", 32)
	for _, text := range []string{
		"alpine", "alpine:3", "team/app", "docker.io/alpine", "index.docker.io/team/app:1",
		"localhost:5000/app", "R.test:5000/a/b/c:V1", "[::1]:5000/app", "r.test/app" + digest, "r.test/app:1" + digest,
		"r.test/App", "r.test/app:", "r.test/app:a/b", "r.test/app@sha256:12", "https://r.test/app", "r.test//app",
		"me:secret@r.test/app", "r.test/a b", "r.test/",
	} {
		want := "invalid"
		switch named, _ := reference.ParseDockerRef(text); named := named.(type) {
		case reference.Canonical:
			want = "image https://" + named.Name() + " " + named.Digest().String()
		case reference.NamedTagged:
			want = "image https://" + named.Name() + " " + named.Tag()
		}
		if got := describe(parseImage(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestArguments(t *testing.T) {
	for text, want := range map[string]string{
		"https://git.test/a/b":      "git https://git.test/a/b",
		"git.test/a/b.git":          "git https://git.test/a/b.git",
		"git@git.test:a/b":          "git git@git.test:a/b",
		"git::https://git.test/a/b": "git https://git.test/a/b",
		"git.test/a/b/aws":          "module https://git.test/a/b/aws",
		"r.test/a/b/c:1":            "image https://r.test/a/b/c 1",
		"r.test:5000/a":             "image https://r.test:5000/a latest",
	} {
		s, err := ParseArgument(text, "")
		if got := describe(s); err != nil || got != want {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
	for _, typo := range []string{"moduls", "envs/prod", "envs/prod/eu", "./gone", "/gone/too", "git.test"} {
		if _, err := ParseArgument(typo, ""); err == nil {
			t.Errorf("%q was taken for a URL", typo)
		}
	}
	for text, want := range map[string]string{
		"git.test/team/cloud": "provider https://git.test/team/cloud",
		"github.com/team/net": "git https://github.com/team/net.git",
	} {
		if s, _ := ParseArgument(text, credential.Tofu); describe(s) != want {
			t.Errorf("%q: got %q", text, describe(s))
		}
	}
}

func TestRedact(t *testing.T) {
	const digest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	for _, c := range []struct {
		text, want string
		isLogin    bool
	}{
		{"git::https://me:SECRET@h.test/a.git?ref=v1", "git::https://***@h.test/a.git?ref=v1", true},
		{"https://SECRETSECRETSECRETSECRET@h.test/a", "https://***@h.test/a", true},
		{"https://me:SE/CR@ET@h.test/a", "https://***@h.test/a", true},
		{"https://me:12/SECRET@h.test/a", "https://***@h.test/a", true},
		{"https://me:SEC?RET@h.test/a", "https://***@h.test/a", true},
		{" https://me:SECRET@h.test/a", " https://***@h.test/a", true},
		{"me:SECRET@r.test/a:1", "***@r.test/a:1", true},
		{"https://bob@h.test/a", "https://***@h.test/a", false},
		{"git@h.test:a.git?sshkey=SECRET", "git@h.test:a.git?sshkey=***", true},
		{"https://h.test/a.zip?job=SECRET&SECRET", "https://h.test/a.zip?job=***&***", false},
		{"https://h.test:8443/a.git?ref=a@1", "https://h.test:8443/a.git?ref=a@1", false},
		{"r.test:5000/a:1" + digest, "r.test:5000/a:1" + digest, false},
		{"alpine:3" + digest, "alpine:3" + digest, false},
	} {
		if got := Redact(c.text); got != c.want || HasLogin(c.text) != c.isLogin {
			t.Errorf("%q: got %q, and a login: %t", c.text, got, HasLogin(c.text))
		}
	}
}

func TestTofuFiles(t *testing.T) {
	dir := write(t, map[string]string{
		".git/HEAD": "",
		"env/main.tf": `terraform {
			  required_providers {
			    cloud = { "source" = "r.test/team/cloud", version = "~> 1", configuration_aliases = [cloud.eu] }
			    old   = "1.0"
			  }
			}
			module "a" { source = "r.test/team/replaced/aws" }
			module "b" { source = "../shared" }
			module "c" { source = local.c }
			# module "d" { source = "r.test/team/comment/aws" }`,
		"env/dev_override.tf":   `module "a" { source = "r.test/team/a/aws" }`,
		"env/twin.tf":           `module "e" { source = "r.test/team/terraform/aws" }`,
		"env/twin.tofu":         `module "e" { source = "r.test/team/tofu/aws" }`,
		"env/.hidden.tf":        `module "f" { source = "r.test/team/hidden/aws" }`,
		"env/.terraform/m/a.tf": `module "g" { source = "r.test/team/copy/aws" }`,
		"shared/main.tf.json": `{"module": {
			  "h": {"source": "r.test/team/h/aws", "version": ">= 2"},
			  "i": {"source": "${var.i}"}},
			 "terraform": {"required_providers": {"p": {"source": "r.test/team/p"}}}}`,
		"unused/main.tf":         `module "j" { source = "r.test/team/j/aws" }`,
		"env/a/terragrunt.hcl":   `terraform { source = "tfr://r.test/team/k/aws//sub?version=1.0.0" }`,
		"env/b/terragrunt.hcl":   `terraform { source = "git::https://git.test/m.git//vpc?ref=v1" }`,
		"env/c/terragrunt.hcl":   `terraform { source = "${get_repo_root()}/m" }`,
		"env/d/terragrunt.hcl":   `terraform { source = "../..//shared" }`,
		"env/large/generated.tf": strings.Repeat("output \"o\" { value = !true ? -1 : 2 * 3 }\n", 2000),
	})
	mustFind(t, dir, "env",
		"env/a/terragrunt.hcl:1 tfr https://r.test/team/k/aws 1.0.0",
		"env/b/terragrunt.hcl:1 git https://git.test/m.git v1",
		"env/c/terragrunt.hcl:1 skipped",
		"shared/main.tf.json:4 provider https://r.test/team/p",
		"shared/main.tf.json:2 module https://r.test/team/h/aws >= 2",
		"shared/main.tf.json:3 skipped",
		"env/main.tf:3 provider https://r.test/team/cloud ~> 1",
		"env/dev_override.tf:1 module https://r.test/team/a/aws",
		"env/main.tf:9 skipped",
		"env/twin.tofu:1 module https://r.test/team/tofu/aws",
	)
	mustFind(t, dir, "env/twin.tf", "env/twin.tf:1 module https://r.test/team/terraform/aws")
}

func TestTerragruntAddresses(t *testing.T) {
	t.Setenv("TG_TF_DEFAULT_REGISTRY_HOST", "own.test")
	for text, want := range map[string]string{
		"https://github.com/o/r.git//x?ref=v1": "git https://github.com/o/r.git v1",
		"HTTP://gitlab.com/o/r":                "git https://gitlab.com/o/r.git",
		"gitlab.com/o/r/dir":                   "git https://gitlab.com/o/r.git",
		"git::https://gitlab.com/o/g/r.git//x": "git https://gitlab.com/o/g/r.git",
		"gitlab.com/o/g/r.git//x":              "invalid",
		"https://git.test/o/r.git//x":          "invalid",
		"ssh://git@git.test/o/r.git//x":        "git ssh://git@git.test/o/r.git",
		"tfr:///a/b/c//d?version=1.0.0":        "tfr https://own.test/a/b/c 1.0.0",
		"tfr://r.test/a/b/c":                   "skipped",
		"tfr://r.test/a/b/c?version=~>1.0":     "skipped",
		"github.com/o/r?ref=v1&depth=1":        "skipped",
		"gitlab.com/o/r?ref=release/1":         "skipped",
		"oci://r.test/a":                       "skipped",
	} {
		if got := describe(parseTerragrunt(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestTerragruntStacksAndIncludes(t *testing.T) {
	include := func(path string) string { return "include \"x\" {\n path = " + path + "\n}\n" }
	source := func(name string) string {
		return `terraform { source = "git::https://git.test/` + name + `.git" }` + "\n"
	}
	dir := write(t, map[string]string{
		".git/HEAD":               "",
		"root.hcl":                "",
		"common/vpc.hcl":          source("vpc"),
		"common/dns.hcl":          source("dns"),
		"common/unused.hcl":       source("unused"),
		"units/db/terragrunt.hcl": source("db"),
		"env/a/terragrunt.hcl": include(`find_in_parent_folders("root.hcl")`) +
			include(`"${dirname(find_in_parent_folders("root.hcl"))}/common/vpc.hcl"`),
		"env/b/terragrunt.hcl":      include(`"${get_repo_root()}/common/vpc.hcl"`),
		"env/c/terragrunt.hcl":      "include {\n path = \"../../common/dns.hcl\"\n}\n",
		"env/d/terragrunt.hcl":      include(`"../../common/unused.hcl"`) + source("own"),
		"env/e/terragrunt.hcl":      include(`"${get_env("BASE")}/x.hcl"`),
		"env/f/terragrunt.hcl":      include(`find_in_parent_folders("root.hcl")`),
		"env/g/terragrunt.hcl":      `terraform { source = "my.modules//a" }`,
		"env/g/my.modules/a/README": "",
		"env/terragrunt.stack.hcl": `unit "a" { source = "git::https://git.test/units.git//a?ref=v1" }
			unit "db" { source = "../units/db" }
			stack "b" { source = "${values.base}//b" }`,
	})
	mustFind(t, dir, "env",
		"common/vpc.hcl:1 git https://git.test/vpc.git",
		"common/dns.hcl:1 git https://git.test/dns.git",
		"env/d/terragrunt.hcl:4 git https://git.test/own.git",
		"env/e/terragrunt.hcl:2 skipped",
		"env/terragrunt.stack.hcl:1 git https://git.test/units.git v1",
		"units/db/terragrunt.hcl:1 git https://git.test/db.git",
		"env/terragrunt.stack.hcl:3 skipped",
	)
}

func TestWhatIsSeenAndNotReadIsNamed(t *testing.T) {
	dir := write(t, map[string]string{
		".gitmodules":   "[submodule \"a\"]\n url = https://git.test/a.git\n update = none\n",
		"Dockerfile.j2": "FROM {{ base }}",
		"compose.yaml":  "",
		"deep.tf":       "x = " + strings.Repeat("(", 100) + "1" + strings.Repeat(")", 100),
		"huge.tf":       `module "a" { source = "r.test/${1e99999999}" }`,
		"large.tf":      strings.Repeat("#\n", 1<<20),
		"number.tf":     `module "a" { source = "r.test/a/b/${1e9999}" }`,
		"table.tf": "locals {\n rows = [\n" + strings.Repeat("{ from = -1, to = -1 },\n", 501) + "]\n}\n" +
			`module "b" { source = "r.test/a/b/c" }`,
	})
	mustFind(t, dir, ".",
		".gitmodules:2 skipped", "Dockerfile.j2 skipped", "compose.yaml skipped", "deep.tf:1 skipped",
		"huge.tf:1 skipped", "large.tf skipped", "number.tf:1 skipped", "table.tf:506 module https://r.test/a/b/c",
	)
}

func TestAProviderHasItsRootModuleAndLockedVersion(t *testing.T) {
	dir := write(t, map[string]string{
		"modules/a/main.tf": "terraform {\n required_providers {\n p = { source = \"r.test/a/p\" }\n}\n}\n",
		"modules/b/main.tf": `module "a" { source = "../a" }`,
		"prod/.terraform.lock.hcl": `provider "r.test/a/other" { version = "2.0.0" }
			provider "r.test/a/p" { version = "1.2.0" }`,
		"prod/main.tf": `module "b" { source = "../modules/b" }`,
	})
	sources, err := Find(dir)
	if err != nil || len(sources) != 1 || sources[0].RootModule != dir+"/prod" || sources[0].Version != "1.2.0" {
		t.Fatalf("got %+v and %v", sources, err)
	}
}

func TestDockerfiles(t *testing.T) {
	dir := write(t, map[string]string{
		"Dockerfile": `# syntax=r.test/frontend:1
ARG REGISTRY=r.test TAG="1.2"
ARG BASE=${REGISTRY}/base:$TAG
ARG GIVEN
ARG EMPTY=
from --platform=$BUILDPLATFORM $BASE as Build
ARG REGISTRY=later.test
RUN <<EOF
FROM r.test/heredoc
EOF
FROM build
FROM \
  ${GIVEN:-alpine}
FROM $GIVEN/app
FROM $REGISTRY/app:$EMPTY
FROM scratch
COPY --from=build --chown=1 /a /a
COPY --from=0 /a /a
COPY --link --from=r.test/tools:2 /a /a
RUN --mount=type=bind,from=r.test/cache:3,target=/c true
FROM r.test/Upper
FROM localhost/base
`,
		"Containerfile.dev":       "FROM r.test/a",
		"app.dockerfile":          "# escape=`\nFROM `\n r.test/b",
		"dockerfile.go":           "FROM r.test/no",
		"Dockerfile.dockerignore": "FROM r.test/no",
		"empty/Dockerfile":        "# nothing yet\n",
	})
	mustFind(t, dir, ".",
		"Containerfile.dev:1 image https://r.test/a latest",
		"Dockerfile:1 image https://r.test/frontend 1",
		"Dockerfile:6 image https://r.test/base 1.2",
		"Dockerfile:12 image https://docker.io/library/alpine latest",
		"Dockerfile:14 skipped",
		"Dockerfile:15 skipped",
		"Dockerfile:19 image https://r.test/tools 2",
		"Dockerfile:20 image https://r.test/cache 3",
		"Dockerfile:21 invalid",
		"Dockerfile:22 skipped",
		"app.dockerfile:2 image https://r.test/b latest",
		"empty/Dockerfile:1 invalid",
	)
}

// Windows saves a file with a byte order mark, and with CRLF.
func TestFilesFromWindows(t *testing.T) {
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	dir := write(t, map[string]string{
		".gitmodules": windows("[Submodule \"a\"]\n\tURL = https://git.test/a.git\n"),
		"Dockerfile":  windows("ARG A=r.test/a\nFROM \\\n $A\n"),
		"a.tf":        windows("module \"a\" {\n source = \"r.test/team/a/aws\"\n}\n"),
		"b.tofu.json": windows("{\"module\":\n{\"b\": {\"source\": \"r.test/team/b/aws\"}}}\n"),
	})
	mustFind(t, dir, ".",
		".gitmodules:2 git https://git.test/a.git",
		"Dockerfile:2 image https://r.test/a latest",
		"a.tf:2 module https://r.test/team/a/aws",
		"b.tofu.json:2 module https://r.test/team/b/aws",
	)
}

func TestLinesThatEndInACarriageReturnAloneAreNamed(t *testing.T) {
	sources, err := Find(write(t, map[string]string{".gitmodules": "[submodule \"a\"]\rurl = https://git.test/a.git\r"}))
	if err != nil || len(sources) != 1 || !strings.Contains(sources[0].Reason, "carriage return") {
		t.Fatalf("got %v and %v", sources, err)
	}
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.test"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestRelativeSubmodulesResolveAsInGit(t *testing.T) {
	dir := t.TempDir()
	git(t, dir, "init")
	relatives := []string{"../b.git", "./b", "../../other/b.git", ".././b/"}
	for i, relative := range relatives {
		name := fmt.Sprintf("s%d", i)
		git(t, dir, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+","+name)
		git(t, dir, "config", "--file", ".gitmodules", "submodule."+name+".path", name)
		git(t, dir, "config", "--file", ".gitmodules", "submodule."+name+".url", relative)
	}
	git(t, dir, "submodule", "init")
	git(t, dir, "remote", "add", "fork", "https://fork.test/me/a.git")
	for _, origin := range []string{"https://git.test/team/a.git", "https://git.test:8443/g/team/a/", "git@git.test:team/a.git"} {
		git(t, dir, "config", "remote.origin.url", origin)
		git(t, dir, "submodule", "sync")
		sources, err := Find(dir)
		if err != nil || len(sources) != 2+len(relatives) {
			t.Fatalf("got %v and %v", sources, err)
		}
		for i, s := range sources[2:] {
			if want := git(t, dir, "config", fmt.Sprintf("submodule.s%d.url", i)); s.URL != want {
				t.Errorf("%s from %s: got %s, and git %s", s.Text, origin, s.URL, want)
			}
		}
	}
}

func TestAWorktreeHasItsRepositorysRemotes(t *testing.T) {
	dir := write(t, map[string]string{"main/README": ""})
	main := filepath.Join(dir, "main")
	git(t, main, "init")
	git(t, main, "commit", "--allow-empty", "--message=Start")
	git(t, main, "remote", "add", "origin", "https://git.test/a.git")
	git(t, main, "worktree", "add", "../other")
	sources, err := Find(filepath.Join(dir, "other"))
	if err != nil || len(sources) != 1 || sources[0].URL != "https://git.test/a.git" {
		t.Fatalf("got %v and %v", sources, err)
	}
}

func TestMoreFilesThanTheLimitAreRefused(t *testing.T) {
	dir := write(t, map[string]string{"0.tf": ""})
	add := func(i int) {
		if err := os.Link(filepath.Join(dir, "0.tf"), filepath.Join(dir, fmt.Sprintf("%d.tf", i))); err != nil {
			t.Fatal(err)
		}
	}
	for i := 1; i < MaxFiles; i++ {
		add(i)
	}
	if _, err := Find(dir); err != nil {
		t.Fatal(err)
	}
	add(MaxFiles)
	if _, err := Find(dir); err == nil || !strings.Contains(err.Error(), "10,000") {
		t.Fatalf("got %v", err)
	}
}

func TestASuggestedSourceIsSafeToPaste(t *testing.T) {
	for _, text := range []string{
		"https://host.test/a;touch x;$(id)`id`&id&'\"|.git",
		"https://host.test/team/app/-/tree/a&id&b/$(id)",
		"host.test/team/app?ref=%3Bid%26id%20x",
	} {
		_, meant, found := strings.Cut(ParseModule(text, "").Fix, "write git::")
		if !found || strings.ContainsAny(meant, " ;$()`&'\"|") {
			t.Errorf("%s: the fix ends in %q", text, meant)
		}
	}
}

func TestABadEscapeHidesNoControlCharacter(t *testing.T) {
	if s := ParseModule("git::https://me:a%0Ab@host.test/app.git?%zz", ""); s.Kind != Invalid {
		t.Errorf("want it invalid: %+v", s.Kind)
	}
}
