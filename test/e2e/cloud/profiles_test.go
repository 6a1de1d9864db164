//go:build e2e

package cloud

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"credd/test/lab"
)

const s3Backend = `
terraform {
  backend "s3" {
    bucket = "state"
    key    = "app.tfstate"
    region = "eu-west-1"
  }
}
`

// The apply goes on until the test makes the file "finish".
const slowResource = `
resource "terraform_data" "slow" {
  provisioner "local-exec" {
    command = "touch started; until [ -e ../finish ]; do sleep 0.1; done"
  }
}
`

func TestApplyOutlivesItsFirstKey(t *testing.T) {
	for _, under := range []string{"run", "sidecar"} {
		t.Run(under, func(t *testing.T) {
			w := newWorld(t)
			bucket, role := w.Bucket(t), w.role(t, "deploy")
			w.WriteConfig(t, w.here(configExample(t, deployProfile)))
			w.allowOnly(t)
			project := w.Project(t, lab.Files{"main.tf": s3Backend + slowResource})
			apply := commandExample(t, applyCommand)
			if under == "sidecar" {
				volume := w.Path("volume")
				w.Env("CREDD_SOCKET="+volume+"/run/credd.sock").Serve(t, "--install", volume, "--log-level=debug")
				project = project.Unset("VAULT_TOKEN").OnPath(volume + "/bin").Env("AWS_CONFIG_FILE=" + volume + "/aws/config")
				apply = strings.Replace(apply, "credd run --", "", 1)
			}
			project.MustRun(t, "sh", "-ec", strings.Replace(apply, "apply -auto-approve", "init", 1))
			if under == "sidecar" {
				project.MustRun(t, "credd", "flush")
			}

			var once sync.Once
			w.Cloud.AWS.OnMint(role.Name, func(key *lab.AWSKey) {
				once.Do(func() { key.Ends = time.Now().Add(6 * time.Second) })
			})
			tofu := project.Start(t, "sh", "-ec", apply)
			tofu.Await(t, func() bool {
				keys := w.Cloud.AWS.Keys(role.Name) // The first was for init.
				return len(keys) > 1 && time.Now().After(keys[1].Ends)
			})
			w.WriteFile(t, "finish", "")
			tofu.Wait(t).Must(t)

			state := bucket.Object("app.tfstate")
			lab.MustContain(t, state.Content, `"terraform_data"`)
			w.mustHaveMinted(t, role, 3)
			if state.Writer.ID != w.Cloud.AWS.Keys(role.Name)[2].ID {
				t.Errorf("the state was saved with %v, and not with the newest key", state.Writer)
			}
			w.mustNotLeakKeys(t, role)
		})
	}
}

// tofu is the reader here, so this holds credd's copy to the SDK's own parser.
func TestRunKeepsTheUsersOwnProfiles(t *testing.T) {
	w := newWorld(t)
	bucket, own, admin := w.Bucket(t), w.Cloud.AWS.Mint(lab.Unique("user"), 0), lab.Unique("admin")
	w.role(t, "deploy")
	w.WriteConfig(t, w.here(configExample(t, deployProfile)))
	file := lab.TempFile(t, "aws #1's config", fmt.Sprintf(
		"[profile admin]\r\nrole_arn = %s\r\nsource_profile = admin\r\n"+
			"aws_access_key_id = %s\r\naws_secret_access_key = %s\r\n", lab.AWSRoleARN(admin), own.ID, own.Secret))

	project := w.Project(t, lab.Files{"main.tf": s3Backend + `output "done" { value = true }`})
	project.Env("AWS_CONFIG_FILE="+file, "AWS_PROFILE=admin").MustRun(t, "credd", "run", "sh", "-ec",
		`cp "$AWS_CONFIG_FILE" copy; tofu init; tofu apply -auto-approve`)
	writer := bucket.Object("app.tfstate").Writer
	if writer.Role != admin {
		t.Errorf("the state was saved as %q, and not as the user's own role", writer.Role)
	}
	w.MustNotLeak(t, own.Secret)
}

func TestRunLeavesTheUsersOwnProcessInTheirFile(t *testing.T) {
	w := newWorld(t)
	bucket, own := w.Bucket(t), w.Cloud.AWS.Mint(lab.Unique("user"), 0)
	w.WriteConfig(t, w.here(configExample(t, deployProfile)))
	// Like real login tools, this one also reads a setting of its own.
	user := withScript(t, w.User, "sso-tool", `grep -q client_secret "$AWS_CONFIG_FILE" &&
printf '{"Version":1,"AccessKeyId":"%s","SecretAccessKey":"%s"}' "$1" "$2"`)
	file := lab.TempFile(t, "config", fmt.Sprintf(
		"[default]\nclient_secret = x\ncredential_process = sso-tool $KEY_ID '%s'\n", own.Secret))
	project := user.Project(t, lab.Files{"main.tf": s3Backend + `output "done" { value = true }`}).
		Env("AWS_CONFIG_FILE="+file, "KEY_ID="+own.ID)

	project.MustRun(t, "credd", "run", "sh", "-ec", `cp "$AWS_CONFIG_FILE" copy; tofu init; tofu apply -auto-approve`)
	if bucket.Object("app.tfstate").Writer.ID != own.ID {
		t.Error("the state was not saved with the keys of the user's process")
	}
	// The AWS CLI uses no shell, and neither does xargs.
	split := project.MustRun(t, "credd", "run", "sh", "-ec",
		`sed -n 's/^credential_process = \(.* default\)$/\1/p' "$AWS_CONFIG_FILE" | xargs env`)
	got := lab.Decode[processReply](t, split.Stdout)
	if got.AccessKeyID != "$KEY_ID" || got.SecretAccessKey != own.Secret {
		t.Error("with no shell, the process got other arguments than are written")
	}
	w.MustNotLeak(t, own.Secret)
}

type processReply struct {
	AccessKeyID, SecretAccessKey, SessionToken string
	Expiration                                 time.Time
}

func TestLaptopProfile(t *testing.T) {
	w := newWorld(t)
	role := w.role(t, "deploy")
	w.WriteConfig(t, w.Proxy.HCL(), w.here(configExample(t, deployProfile)))
	w.VaultLogin(t)

	printed := w.MustRun(t, "credd", "setup").Stderr
	lab.MustContain(t, w.MustFail(t, "credd", "doctor").Stdout, "credd aws deploy", "the lines that `credd setup` prints")
	_, lines, _ := strings.Cut(printed, "[profile deploy]")
	w.WriteFile(t, ".aws/config", "[profile deploy]"+lines)
	lab.MustContain(t, w.MustRun(t, "credd", "doctor").Stdout, "deploy")
	lab.MustContain(t, w.MustRun(t, "credd", "status", "--json").Stdout, `"deploy"`)
	w.mustHaveMinted(t, role, 0)
	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"} {
		lab.MustContain(t, w.Env(variable+"=x").MustRun(t, "credd", "doctor").Stdout, variable+" is set, and wins")
	}
	lab.MustContain(t, w.Env("AWS_ACCESS_KEY_ID=x").MustRun(t, "credd", "run", "true").Stderr, "AWS_ACCESS_KEY_ID is set, and wins")

	got := lab.Decode[processReply](t, w.MustRun(t, "credd", "aws", "deploy").Stdout)
	w.MustRun(t, "credd", "aws", "deploy")
	w.mustHaveMinted(t, role, 1)
	key := w.Cloud.AWS.Keys(role.Name)[0]
	if got.AccessKeyID != key.ID || got.SecretAccessKey != key.Secret || got.SessionToken != key.Token {
		t.Error("credd aws printed other keys than Vault minted")
	}
	if !got.Expiration.Before(key.Ends) || time.Until(got.Expiration) < 15*time.Minute {
		t.Errorf("a key that ends at %v is said to end at %v", key.Ends, got.Expiration)
	}
	lab.MustContain(t, w.MustFail(t, "credd", "aws", "absent").Stderr, "absent", "aws_profile")
	w.mustNotLeakKeys(t, role)
}

func TestOwnLoginFindsNoProfileOfCredds(t *testing.T) {
	w := newWorld(t)
	role, login := w.role(t, "deploy"), w.AWSAuth(t, w.Grant(time.Hour, 0), nil)
	w.WriteConfig(t, w.here(configExample(t, deployProfile)),
		fmt.Sprintf("auth \"aws\" {\nmount = %q\nrole = %q\n}", login.Mount, login.Role))
	w.WriteFile(t, ".aws/config",
		"[default]\ncredential_process = credd aws deploy\n[profile deploy]\ncredential_process = credd aws deploy\n")

	machine := w.Unset("VAULT_TOKEN").Env(w.EC2(t).Env...)
	machine.MustRun(t, "credd", "run", "credd", "aws", "deploy")
	machine.Env("AWS_PROFILE=deploy").MustRun(t, "credd", "run", "credd", "aws", "deploy")
	w.mustHaveMinted(t, role, 2)
}

func TestProfileForAnotherStoreHasItsOwnRegion(t *testing.T) {
	w := newWorld(t)
	profile := func(region string) string {
		return fmt.Sprintf("aws_profile \"r2\" {\npath = %q\nregion = %q\n}", w.KV+"/r2", region)
	}
	w.WriteConfig(t, profile("auto"))
	lab.MustContain(t, w.MustRun(t, "credd", "run", "sh", "-c", `cat "$AWS_CONFIG_FILE"`).Stdout, "region = auto")
	w.WriteConfig(t, profile("auto\ncredential_process = other"))
	w.MustFail(t, "credd", "validate")
}
