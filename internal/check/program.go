package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/docker/docker-credential-helpers/credentials"

	"credd/internal/credential"
	"credd/internal/tool/lookup"
)

// maxOutput is the most that is kept of what a program or a host says.
const maxOutput = 32 << 20

// run runs one of the user's programs, away from the repository and from the
// terminal. When ctx ends, so does everything that the program has started.
func run(ctx context.Context, argv []string, stdin string, env ...string) (stdout, stderr string, err error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var out, errs boundedText
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = string(os.PathSeparator), strings.NewReader(stdin), &out, &errs
	cmd.Env = append(append(os.Environ(), "GIT_TERMINAL_PROMPT=0"), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a helper's own daemon, such as git's cache, keeps stderr open
	err = cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return out.text.String(), errs.text.String(), err
}

type boundedText struct{ text strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutput {
		return 0, errors.New("the output is larger than the limit of 32 MiB")
	}
	return b.text.Write(p)
}

// A helperAnswer is a login, whose Password is unset if there is none. The error
// holds nothing that the helper printed.
type helperAnswer struct {
	credential.Credential
	err error
}

// resolve gets a login as its client would, and returns r with the source that gave it,
// or else with the first.
func (c *checker) resolve(ctx context.Context, r request, sources lookup.Sources) (request, helperAnswer) {
	r.login = sources.First()
	for _, source := range sources {
		if source.Command == nil && !source.IsStored() {
			continue
		}
		r = r.reaching(source)
		if answer := c.loginIn(ctx, source); answer.err != nil || answer.Password.IsSet() {
			r.login = source
			return r, answer
		}
	}
	return r, helperAnswer{}
}

// loginIn returns the login that a source has. tofu and docker, too, run a helper only
// once for a host.
func (c *checker) loginIn(ctx context.Context, source lookup.Source) helperAnswer {
	if source.IsStored() {
		return helperAnswer{Credential: source.Login}
	}
	_ = c.reachDaemon() // a failure is the helper's to meet
	servers := source.Servers
	if servers == nil {
		servers = []string{""} // tofu's helpers have the host as an argument
	}
	var answer helperAnswer
	for _, server := range servers {
		answer = c.secrets.get(strings.Join(source.Command, " ")+" "+server, func() helperAnswer {
			return runHelper(ctx, source.Command, server)
		})
		if answer.err != nil || answer.Password.IsSet() {
			break
		}
	}
	return answer
}

// runHelper reads the answer of either a docker helper or a tofu helper.
func runHelper(ctx context.Context, argv []string, stdin string) helperAnswer {
	stdout, _, err := run(ctx, argv, stdin)
	var reply struct{ Username, Secret, Token string }
	switch name := filepath.Base(argv[0]); {
	case credentials.IsErrCredentialsNotFoundMessage(stdout):
	case errors.Is(err, exec.ErrNotFound):
		return helperAnswer{err: fmt.Errorf("%s is not on PATH", name)}
	case err != nil:
		return helperAnswer{err: fmt.Errorf("%s failed: %w", name, err)}
	case json.Unmarshal([]byte(stdout), &reply) != nil:
		return helperAnswer{err: fmt.Errorf("%s did not answer in JSON", name)}
	}
	var answer helperAnswer
	if secret := cmp.Or(reply.Secret, reply.Token); secret != "" {
		answer.Username, answer.Password = reply.Username, credential.NewSecret(secret)
	}
	return answer
}

// helperFailed is the verdict where a client stops at its helper's failure.
func (c *checker) helperFailed(r request, err error) verdict {
	if r.login.IsCredd() {
		if _, _, cause := c.daemon.Get(r.client, r.asked()); cause != nil {
			return errorVerdict(NoCredential, cause)
		}
		return newVerdict(NoCredential, "credd doctor", "%v", err)
	}
	e, _ := c.explain(r.client, r.asked())
	if e.Rule != nil {
		return c.notWired(r, *e.Rule)
	}
	return newVerdict(NoCredential, "mend that helper, or take it out of "+r.program+"'s config",
		"%v", err)
}
