//go:build e2e

package logins

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"credd/internal/credential"
	"credd/test/lab"
)

// A machine is one kind of identity, with the login that admits it.
type machine struct {
	name, method string
	identity     func(*lab.CloudRig, lab.T) lab.Identity
	enable       func(*lab.CloudRig, lab.T, lab.Grant) lab.Login
	keys         string // further lines of the auth block
}

var (
	ec2     = machine{"EC2", "aws", (*lab.CloudRig).EC2, enableAWS, ""}
	ecs     = machine{"ECS", "aws", (*lab.CloudRig).ECS, enableAWS, ""}
	irsa    = machine{"IRSA", "aws", (*lab.CloudRig).IRSA, enableAWS, ""}
	eks     = machine{"EKS Pod Identity", "aws", (*lab.CloudRig).EKSPodIdentity, enableAWS, ""}
	gce     = machine{"GCE", "gcp", (*lab.CloudRig).GCE, enableGCP("gce"), `type = "gce"`}
	gke     = machine{"GKE", "gcp", (*lab.CloudRig).GKE, enableGCP("iam"), ""}
	aks     = machine{"AKS", "azure", (*lab.CloudRig).AKS, (*lab.CloudRig).AzureAuth, ""}
	managed = machine{"managed identity", "azure", (*lab.CloudRig).ManagedIdentity, (*lab.CloudRig).AzureAuth, ""}
	actions = machine{"Actions", "github-actions", (*lab.CloudRig).Actions, enableActions, ""}

	machines     = []machine{ec2, ecs, irsa, eks, gce, gke, aks, managed, actions}
	onePerMethod = []machine{ec2, gke, aks, actions}
)

func enableAWS(r *lab.CloudRig, t lab.T, g lab.Grant) lab.Login { return r.AWSAuth(t, g, nil) }

func enableActions(r *lab.CloudRig, t lab.T, g lab.Grant) lab.Login {
	return r.ActionsAuth(t, lab.ActionsAudience, g)
}

func enableGCP(roleType string) func(*lab.CloudRig, lab.T, lab.Grant) lab.Login {
	return func(r *lab.CloudRig, t lab.T, g lab.Grant) lab.Login { return r.GCPAuth(t, roleType, g) }
}

// become gives the rig's user a machine's identity, and a role whose tokens
// have this maximum life.
func (r *rig) become(t *testing.T, m machine, life time.Duration) (lab.Identity, lab.Login) {
	t.Helper()
	identity := m.identity(r.CloudRig, t)
	r.User = r.Env(identity.Env...)
	return identity, m.enable(r.CloudRig, t, r.Grant(life, life))
}

func forEach(t *testing.T, machines []machine, test func(*testing.T, *rig, machine)) {
	t.Parallel()
	for _, m := range machines {
		t.Run(m.name, func(t *testing.T) { test(t, newRig(t), m) })
	}
}

const (
	shortLife  = 3 * time.Second
	shortCache = `cache { ttl = "1s" }`
)

func (r *rig) awaitEnd(t *testing.T, token string) {
	t.Helper()
	lab.Eventually(t, "the token to end", func() bool { return !r.Vault.TokenLive(t, token) })
}

// serveBriefly starts a daemon whose cache is short, and clones once.
func (r *rig) serveBriefly(t *testing.T, auth string) {
	t.Helper()
	r.serve(t, auth, shortCache, lab.Rule("uncached.test", r.KV+"/uncached"))
	r.clone(t).Must(t)
}

func (r *rig) answers(host string) bool {
	_, found, err := r.daemon().Get("", credential.ParseAddress(host))
	return found && err == nil
}

func TestEachIdentityLogsInAgainWithAFreshProofAndRidesOutAnOutage(t *testing.T) {
	forEach(t, machines, func(t *testing.T, r *rig, m machine) {
		identity, login := r.become(t, m, shortLife)
		r.serveBriefly(t, authBlock(m.method, login, m.keys))
		first := r.lastToken(t)

		r.awaitEnd(t, first)
		r.forge.SetPassword(r.Put(t, "forge"))
		r.MustRun(t, "credd", "flush")
		r.clone(t).Must(t)

		logins := r.logins(login)
		if len(logins) < 2 || identity.Calls() < len(logins) {
			t.Fatalf("%d logins, and %d calls for a proof", len(logins), identity.Calls())
		}
		if logins[0].Body == logins[len(logins)-1].Body {
			t.Error("the last login sent the proof of the first")
		}

		r.rideOutOutage(t, identity.Service, "cannot reach")
		r.MustNotLeak(t, first, r.forge.Password())
		r.mustNotLeakProofs(t, login)
	})
}

// Vault answers 400 when it cannot reach STS, as it does when STS refuses.
func TestCachedHostsAnswerWhileVaultCannotReachSTS(t *testing.T) {
	r := newRig(t)
	r.User = r.Env(r.EC2(t).Env...)
	sts := lab.NewService(http.HandlerFunc(r.Cloud.AWS.ServeSTS))
	login := r.AWSAuth(t, r.Grant(shortLife, shortLife),
		lab.Data{"sts_endpoint": sts.Listen(t), "sts_region": "us-east-1"})
	r.serveBriefly(t, authBlock("aws", login))
	r.rideOutOutage(t, sts, "Vault cannot reach STS")
	r.mustNotLeakProofs(t, login)
}

// The gcp plugin, too, answers 400 when it cannot look an account up.
func TestCachedHostsAnswerWhileVaultCannotReachGoogle(t *testing.T) {
	r := newRig(t)
	_, login := r.become(t, gke, shortLife)
	iam := lab.NewService(r.Cloud.Google.API)
	r.Vault.Write(t, "auth/"+login.Mount+"/config", lab.Data{"custom_endpoint": lab.Data{"iam": iam.Listen(t)}})
	r.serveBriefly(t, authBlock("gcp", login))
	r.rideOutOutage(t, iam, "cannot reach")
	r.mustNotLeakProofs(t, login)
}

// rideOutOutage follows serveBriefly, and takes a service down for longer than a
// token lives.
func (r *rig) rideOutOutage(t *testing.T, service *lab.Service, cause string) {
	t.Helper()
	r.Put(t, "uncached")
	service.SetDown(true)
	r.awaitEnd(t, r.lastToken(t))
	lab.Eventually(t, "a login to fail", func() bool { return r.daemon().CheckLogin("") != nil })

	// Without back-off, each of these would try a login. With it, the pause soon
	// outgrows the time that they take, however slow the machine.
	lab.Eventually(t, "five requests in a row to try no login", func() bool {
		before := service.Calls()
		for range 5 {
			if r.daemon().CheckLogin("") == nil {
				t.Fatal("a login worked during the outage")
			}
		}
		return service.Calls() == before
	})
	mustFailWith(t, r.Run(t, "credd", "get", "uncached.test"), cause)
	r.clone(t).Must(t)

	service.SetDown(false)
	lab.Eventually(t, "a new login", func() bool { return r.answers("uncached.test") })
}

// The azure plugin refuses with a 500, which from any other call is an outage.
func TestARoleThatIsTakenAwayEndsTheAnswers(t *testing.T) {
	rebind := map[string]lab.Data{
		"aws":            {"bound_iam_principal_arn": lab.AWSRoleARN("other")},
		"gcp":            {"bound_service_accounts": "other@lab.iam.gserviceaccount.com"},
		"azure":          {"bound_service_principal_ids": lab.AzureTenant},
		"github-actions": {"role_type": "jwt", "bound_claims": lab.Data{"repository": "acme/other"}},
	}
	forEach(t, onePerMethod, func(t *testing.T, r *rig, m machine) {
		_, login := r.become(t, m, shortLife)
		r.serveBriefly(t, authBlock(m.method, login, m.keys))

		r.Vault.Write(t, "auth/"+login.Mount+"/role/"+login.Role, rebind[m.method])
		lab.Eventually(t, "the answers to end", func() bool { return !r.answers(r.forge.Host) })
		mustFailWith(t, r.clone(t), "Vault refused the "+m.method+" login", `role "ci"`)
		r.mustNotLeakProofs(t, login)
	})
}

func TestTheCommandsKnowEachMethod(t *testing.T) {
	forEach(t, onePerMethod, func(t *testing.T, r *rig, m machine) {
		_, login := r.become(t, m, time.Hour)
		flags := []string{"--auth", m.method, "--mount", login.Mount, "--role", login.Role, r.ruleFlag()}
		with := func(command string, rest ...string) []string {
			return append(append([]string{command}, flags...), rest...)
		}

		lab.MustContain(t, r.MustRun(t, "credd", with("policy")...).Stdout, r.KV+"/data/forge")
		r.MustRun(t, "credd", with("run", "--", "git", "clone", r.repo(), "by-run")...)
		if r.Vault.TokenLive(t, r.lastToken(t)) {
			t.Error("run left its token alive")
		}

		r.MustRun(t, "credd", with("setup")...)
		r.clone(t).Must(t)
		lab.MustContain(t, r.MustRun(t, "credd", "status").Stdout, m.method)
		lab.MustContain(t, r.MustRun(t, "credd", "doctor").Stdout, m.method+" at "+r.Proxy.Addr)
		mustFailWith(t, r.Run(t, "credd", "login"), m.method)
	})
}

func TestRunWithholdsTheJobsTokenButNotTheCloudsIdentity(t *testing.T) {
	forEach(t, []machine{actions, ecs}, func(t *testing.T, r *rig, m machine) {
		identity, login := r.become(t, m, time.Hour)
		r.configure(t, authBlock(m.method, login))
		seen := r.MustRun(t, "credd", "run", "--", "env").Stdout
		for _, variable := range identity.Env {
			name, _, _ := strings.Cut(variable, "=")
			passed := strings.Contains(seen, variable)
			if passed != (m.method == "aws") {
				t.Errorf("%s reached the command: %t", name, passed)
			}
		}
	})
}
