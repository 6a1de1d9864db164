//go:build e2e

package cloud

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"credd/internal/tool/aws"
	"credd/internal/tool/lookup"
	"credd/test/lab"
)

var awsHomes = flag.Int("aws.homes", 8, "how many seeded homes to compare with the AWS CLI")

// withAWSCLI gives a user the real AWS CLI, which then has no address but a closed one.
func withAWSCLI(t *testing.T, u lab.User) lab.User {
	t.Helper()
	dir := lab.Dir(t)
	lab.Must(t, os.Symlink(lab.AWSTool(t), filepath.Join(dir, "aws")))
	return u.OnPath(dir).Env("AWS_EC2_METADATA_DISABLED=true", "AWS_ENDPOINT_URL=http://127.0.0.1:1",
		"HTTPS_PROXY=http://127.0.0.1:1", "AWS_MAX_ATTEMPTS=1")
}

func printsKey(id string) string {
	return `printf '{"Version":1,"AccessKeyId":"%s","SecretAccessKey":"s"}' ` + id
}

// Each source is known by the key that the CLI exports from it. Those that would call
// AWS lack a setting, and are known by the CLI's complaint.
func TestKeySourcesAgreeWithTheAWSCLI(t *testing.T) {
	settings := []struct{ key, rest, sign string }{
		{"role_arn", "arn:aws:iam::1:role/r", "assume-role"},
		{"web_identity_token_file", "/none/FILE", "/none/FILE|web identity"},
		{"sso_account_id", "1", "configured to use SSO"},
		{"login_session", "s", "login session"},
		{"credential_process", printsKey("\nINDENT  process-in-FILE"), "process-in-FILE"},
		{"aws_access_key_id", "keys-in-FILE\nINDENTaws_secret_access_key = s", "keys-in-FILE"},
	}
	variables := map[string]string{"AWS_ACCESS_KEY_ID": "variable", "AWS_WEB_IDENTITY_TOKEN_FILE": "/none/variable"}
	for _, name := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
		t.Setenv(name, "")
	}
	for seed := range *awsHomes {
		random := rand.New(rand.NewPCG(uint64(seed), 3))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		u := withAWSCLI(t, lab.NewUserWithoutCredd(t)).Env("AWS_PROFILE=p", "AWS_SECRET_ACCESS_KEY=s", "AWS_REGION=eu-west-1")
		signs := map[string]string{"": "no credentials found", "AWS_ACCESS_KEY_ID": `"variable"`,
			"AWS_WEB_IDENTITY_TOKEN_FILE": "/none/variable|web identity"}
		for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"} {
			t.Setenv(name, "")
			if random.IntN(8) == 0 {
				t.Setenv(name, variables[name])
				u = u.Env(name + "=" + variables[name])
			}
		}
		for _, file := range []string{"config", "credentials"} {
			header := map[string]string{"config": pick("[profile p]", `[profile  "p"] ; mine`), "credentials": "[p]"}[file]
			text := pick("", "[profile other]\naws_access_key_id = other\n") + header + "\nINDENTcli_pager =\n"
			for i, s := range settings {
				// The later a source comes, the more often it is there, so that each gets to be first.
				if random.IntN(2*len(settings)+2-2*i) <= i/4 {
					text += "INDENT" + pick(s.key, strings.ToUpper(s.key)) + pick(" = ", "=", ": ") + s.rest + pick("\n", "\n\n", "\n # a note\n")
				}
				signs[s.key+u.Path(".aws/"+file)] = strings.ReplaceAll(s.sign, "FILE", file)
			}
			text = strings.NewReplacer("INDENT", pick("", "  ", "\t"), "FILE", file, "\n", pick("\n", "\r\n")).Replace(text)
			u.WriteFile(t, ".aws/"+file, text)
		}

		sources := aws.Read(lookup.Scope{Home: u.Home}).Sources("aws", "p")
		file, _, _ := strings.Cut(sources.First().Place, ":")
		sign, isKnown := signs[sources.First().What+file]
		got := u.Run(t, "aws", "configure", "export-credentials")
		if !isKnown || !regexp.MustCompile("(?i)"+sign).MatchString(got.Stdout+got.Stderr) {
			t.Errorf("seed %d: credd's sources are %v, but %v", seed, sources, got)
		}
	}
}

func TestRunActsAsTheProfileThatIsNamed(t *testing.T) {
	w := newWorld(t)
	w.Vault.Put(t, w.KV+"/keys", lab.Data{"access_key": "FROM-VAULT", "secret_key": lab.Canary()})
	w.WriteConfig(t, fmt.Sprintf("aws_profile \"deploy\" {\npath = %q\n}", w.KV+"/keys"))
	w.WriteFile(t, ".aws/config", "[profile work]\ncredential_process = credd aws deploy\n"+
		"[profile admin]\nrole_arn = arn:aws:iam::1:role/admin\nsource_profile = deploy\n[profile own]\n")
	shell := withAWSCLI(t, w.User).Env("AWS_ACCESS_KEY_ID=FROM-SHELL", "AWS_SECRET_ACCESS_KEY=s",
		"AWS_SESSION_TOKEN=t", "AWS_WEB_IDENTITY_TOKEN_FILE=/none", "AWS_DEFAULT_PROFILE=own")
	under := func(profile string) lab.User { return shell.Env("AWS_PROFILE=" + profile) }

	exported := under("deploy").MustRun(t, "credd", "run", "aws", "configure", "export-credentials")
	if got := lab.Decode[processReply](t, exported.Stdout); got.AccessKeyID != "FROM-VAULT" || got.SessionToken != "" || exported.Stderr != "" {
		t.Errorf("the command acts as %s, and run says %q", got.AccessKeyID, exported.Stderr)
	}
	for profile, inherits := range map[string]bool{"work": false, "admin": false, "own": true} {
		if got := under(profile).Run(t, "credd", "run", "printenv", "AWS_ACCESS_KEY_ID"); (got.Code == 0) != inherits {
			t.Errorf("under the profile %s: %v", profile, got)
		}
	}

	for _, rival := range []string{"aws_access_key_id = A\naws_secret_access_key = s", "credential_process = other", "role_arn = r"} {
		file := w.WriteFile(t, ".aws/credentials", "[deploy]\n"+rival)
		for _, profile := range []string{"deploy", "admin"} {
			refused := under(profile).MustFail(t, "credd", "run", "echo", "started")
			if lab.MustContain(t, refused.Stderr, file+":2"); refused.Stdout != "" {
				t.Errorf("the command started: %v", refused)
			}
		}
		lab.MustContain(t, under("own").MustRun(t, "credd", "run", "true").Stderr, file+":2")
	}
}

func TestTheAWSCLIReadsRunsCopyAsItDoesTheOriginal(t *testing.T) {
	w := newWorld(t)
	w.WriteConfig(t, w.here(configExample(t, deployProfile)))
	secrets := []string{lab.Canary(), lab.Canary(), lab.Canary(), lab.Canary()}
	file := lab.TempFile(t, "config", fmt.Sprintf(`[profile indented]
  cli_pager =
  aws_access_key_id = INDENTED
  aws_secret_access_key = %s
  s3 =
    addressing_style = path
  endpoint_url = http://me:%s@127.0.0.1:1
  output = json
[profile long]
credential_process = printf '{"Version":1,"AccessKeyId":"%%s","SecretAccessKey":"%%s"}'
    key=SECOND-LINE
    %s
[profile noted]
region = eu-west-1 # %s
`, secrets[0], secrets[1], secrets[2], secrets[3]))
	u := withAWSCLI(t, w.User).Env("AWS_CONFIG_FILE=" + file)

	const script = `for p in indented long; do aws configure export-credentials --profile $p; done
aws configure get s3.addressing_style --profile indented`
	want := u.MustRun(t, "sh", "-ec", script).Stdout
	lab.MustContain(t, want, "INDENTED", "key=SECOND-LINE", "path")
	got := u.MustRun(t, "credd", "run", "sh", "-ec", script+`; cp "$AWS_CONFIG_FILE" copy`)
	if got.Stdout != want {
		lab.Fatalf(t, "under run the CLI prints\n%s\nand not\n%s", got.Stdout, want)
	}
	lab.MustContain(t, got.Stderr, "endpoint_url at "+file+":7")
	lab.MustContain(t, lab.ReadFile(t, w.Path("copy")), "endpoint_url = http://127.0.0.1:1\n", "region = eu-west-1\n")
	w.MustNotLeak(t, secrets...)
}
