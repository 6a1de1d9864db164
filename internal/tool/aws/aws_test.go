package aws

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"credd/internal/failure"
	"credd/internal/tool/lookup"
	"credd/internal/tool/wiring"
	"credd/test/lab/seeded"
)

const usersConfig = `# aws_secret_access_key = hidden-in-a-comment
[default]
output = json # hidden-at-the-end
pw = hidden-under-any-name
s3 =
  max_concurrent_requests = 2 ; hidden-nested-comment
  passphrase = hidden-nested
  endpoint_url = https://s3.test/?signature=hidden-query
endpoint_url = https://me:hidden-login@minio.test:9000/a

[services local]
sts =
  endpoint_url = https://me:123/hidden@sts.test
vendor =
  pw = hidden-in-a-group

[profile  old] ; since the migration
AWS_ACCESS_KEY_ID=AKIAOLD
aws_secret_access_key : hidden-old
azure_default_password = hidden-password

[profile admin]
  cli_pager =
  role_arn = arn:aws:iam::1:role/admin
  source_profile = admin
  aws_access_key_id = AKIAADMIN
  aws_secret_access_key = hidden-admin

[profile tool]
credential_process = login --password hidden-argument
  --otp-seed=hidden-next-line
api_key = hidden-setting

[profile chained]
role_arn = arn:aws:iam::1:role/chained
source_profile = old
aws_access_key_id = AKIAUNUSED
aws_secret_access_key = hidden-unused

[profile deploy]
sso_session = work
region = us-east-2
output = text
api_versions =
  ec2 = 2015-03-01

[sso-session work]
sso_region = eu-west-1
sso_start_url = https://acme.test/start/#/?tab=accounts
`

const commandsConfig = wiring.Generated + `[default]
output = json
s3 =
  max_concurrent_requests = 2
  endpoint_url = https://s3.test/
endpoint_url = https://minio.test:9000/a
[services local]
sts =
  endpoint_url = left-out-by-credd
[profile old]
credential_process = /opt/credd aws --stored-in HOME/.aws/config old
[profile admin]
cli_pager =
role_arn = arn:aws:iam::1:role/admin
source_profile = admin.stored
[profile tool]
credential_process = /opt/credd aws --stored-in HOME/.aws/config --process-under=$0 tool
[profile chained]
role_arn = arn:aws:iam::1:role/chained
source_profile = old
[profile deploy]
output = text
api_versions =
  ec2 = 2015-03-01
credential_process = /opt/credd aws --socket HOME/credd.sock deploy
region = eu-west-1
[sso-session work]
sso_region = eu-west-1
sso_start_url = https://acme.test/start/#/?tab=accounts
[profile admin.stored]
credential_process = /opt/credd aws --stored-in HOME/.aws/config admin
`

var deploy = wiring.Needs{AWSProfiles: []wiring.AWSProfile{{Name: "deploy", Region: "eu-west-1"}}}

// newHome makes a home that has these files in ~/.aws, and no AWS variables.
func newHome(t *testing.T, config, credentials string) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	must(t, os.Mkdir(home+"/.aws", 0o700))
	must(t, os.WriteFile(home+"/.aws/config", []byte(config), 0o600))
	must(t, os.WriteFile(home+"/.aws/credentials", []byte(credentials), 0o600))
	return home
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCommandKeepsTheUsersProfilesAndCopiesNoSecret(t *testing.T) {
	for _, saved := range []string{usersConfig, "\ufeff" + strings.ReplaceAll(usersConfig, "\n", "\r\n")} {
		home := newHome(t, saved, "")
		c := &wiring.Command{Dir: home, Bin: "/opt"}
		must(t, Tool{}.WireCommand(c, deploy))
		written, err := os.ReadFile(strings.TrimPrefix(c.Env[0], "AWS_CONFIG_FILE="))
		must(t, err)
		got := strings.ReplaceAll(string(written), home, "HOME")
		if got != commandsConfig || len(c.Notes) != 4 || strings.Contains(fmt.Sprint(c.Notes), "hidden") {
			t.Errorf("the notes are %v, and the file is:\n%s", c.Notes, got)
		}
		if lost := failure.From(c.Notes[len(c.Notes)-1]).Message; !strings.HasSuffix(lost, "/.aws/config:4,7,14,20,32") {
			t.Errorf("the last note is %q", lost)
		}
		keys, err := userConfig(home).StoredKeys("old")
		if err != nil || keys.Username != "AKIAOLD" || keys.Password.Reveal() != "hidden-old" {
			t.Errorf("the stored keys are %v, %v", keys, err)
		}
	}
}

func TestHomeIsNeverTheWorkingFolder(t *testing.T) {
	t.Setenv("HOME", "")
	if !filepath.IsAbs(homeDir()) {
		t.Errorf("the home is %q", homeDir())
	}
}

func TestSetupPrintsLinesUntilTheyAreThere(t *testing.T) {
	p := &wiring.Plan{Home: newHome(t, "", ""), Bin: "/opt/my tools"}
	must(t, Tool{}.WireHome(p, deploy))
	_, lines, _ := strings.Cut(failure.From(p.Notes[0]).Hint, "\n")
	if lines != "[profile deploy]\ncredential_process = /'opt/my tools/credd' aws deploy\nregion = eu-west-1" {
		t.Fatalf("the lines are:\n%s", lines)
	}

	p = &wiring.Plan{Home: newHome(t, lines, "")}
	must(t, Tool{}.WireHome(p, deploy))
	if len(p.Notes)+len(p.Changes) > 0 {
		t.Errorf("with the lines in place: %v", p)
	}
	must(t, Tool{}.UnwireHome(p))
	if len(p.Notes) != 1 || len(p.Changes) > 0 {
		t.Errorf("an undo should only point at the lines: %v", p)
	}
}

func TestDoctorNamesWhatWins(t *testing.T) {
	const (
		wired = "[profile work]\ncredential_process = credd aws deploy\n"
		keys  = "aws_access_key_id = A\naws_secret_access_key = hidden\n"
	)
	for _, c := range []struct {
		config, credentials, variable string
		minor                         bool
		detail                        string // empty for no fault
	}{
		{wired, "[other]\n" + keys, "", false, ""},
		{"", "", "", false, "credd aws deploy"},
		{strings.Replace(wired, "profile ", "", 1), "", "", false, "credd aws deploy"},
		{wired + "sso_session = x", "", "", false, "sso_session in [profile work]"},
		{wired, "[work]\n" + keys, "", false, "credentials:2 wins"},
		{wired, "", "AWS_ACCESS_KEY_ID", true, "AWS_ACCESS_KEY_ID is set, and wins"},
		{wired, "", "AWS_WEB_IDENTITY_TOKEN_FILE", true, "AWS_WEB_IDENTITY_TOKEN_FILE is set, and wins"},
	} {
		home := newHome(t, c.config, c.credentials)
		if c.variable != "" {
			t.Setenv(c.variable, "hidden")
		}
		var last lookup.Fault
		for _, last = range Read(lookup.Scope{Home: home}).Faults(cli, deploy) {
			if strings.Contains(last.Detail, "hidden") {
				t.Error("a fault shows a secret")
			}
		}
		if last.Minor != c.minor || !strings.Contains(last.Detail, c.detail) || (last.Detail == "") != (c.detail == "") {
			t.Errorf("want %q, got %+v", c.detail, last)
		}
	}
}

func TestAnyPathAndNameReachTheProgram(t *testing.T) {
	word := rapid.StringMatching(`[a '"#;$\\*=-]{1,6}`)
	root := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		bin, name := filepath.Join(root, word.Draw(t, "folder")), word.Draw(t, "name")
		_ = os.Mkdir(bin, 0o700) // An earlier case may have made both.
		_ = os.Symlink("/bin/echo", bin+"/credd")
		line := program{bin: bin}.commandFor(name)
		read := parseSections("[default]\n"+process+" = "+line, configHeader).find("default").get(process)
		printed, err := exec.Command("/bin/sh", "-c", read).Output()
		if err != nil || !strings.HasSuffix(string(printed), " "+name+"\n") {
			t.Fatalf("%s printed %q, %v", line, printed, err)
		}
	})
}

func FuzzCopyHasNoKeys(f *testing.F) {
	f.Add(usersConfig)
	f.Add("[default]\nregion =\n aws_secret_access_key = x\n")
	f.Fuzz(func(t *testing.T, text string) {
		copied := copier{"/opt", "/config", new(wiring.Notes)}.copy(parseSections(text, configHeader)).text()
		for line := range strings.Lines(strings.ToLower(copied)) {
			key, value, _ := strings.Cut(line, "=")
			if strings.TrimSpace(key) == secretKey && strings.TrimSpace(value) != "" {
				t.Errorf("copied %q", line)
			}
		}
	})
}
