package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/tool"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
)

// scratchHome gives this process an empty home, with nothing on PATH.
func scratchHome(t testing.TB) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, name := range []string{
		"PATH", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG", "GIT_CONFIG_GLOBAL",
		"REGISTRY_AUTH_FILE", "TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG",
	} {
		t.Setenv(name, "")
	}
	return home
}

// wireHosts is Wire for so many hosts, without its check of the programs.
func wireHosts(t testing.TB, count int) wiring.Steps {
	var needs wiring.Needs
	for i := range count {
		pattern, err := rule.ParsePattern(fmt.Sprintf("host%d.example.test", i))
		if err != nil {
			t.Fatal(err)
		}
		needs.Add(pattern, credential.DefaultClients)
	}
	return func(p *wiring.Plan) (err error) {
		for _, program := range tool.All {
			err = errors.Join(err, program.WireHome(p, needs))
		}
		return err
	}
}

func TestALoginThatLandsAfterTheReadIsKept(t *testing.T) {
	const login = `{"auths": {"own.test": {"auth": "bWU6b3du"}}}`
	for name, original := range map[string]string{"no config yet": "", "a config": "{}"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(scratchHome(t), ".docker", "config.json")
			save := func(text string) error {
				return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
			}
			if original != "" && save(original) != nil {
				t.Fatal("cannot write the config")
			}
			wire, plans := wireHosts(t, 1), 0
			_, err := Apply(func(p *wiring.Plan) error {
				err := wire(p)
				plans++
				if plans == 1 {
					err = errors.Join(err, save(login))
				}
				return err
			})
			wired, _ := os.ReadFile(path)
			if err != nil || !strings.Contains(string(wired), "own.test") || !strings.Contains(string(wired), "host0") {
				t.Fatalf("got %v, and the config %s", err, wired)
			}
			_, err = Apply(Options{}.Undo)
			undone, _ := os.ReadFile(path)
			if err != nil || string(undone) != login {
				t.Fatalf("undo gave %v, and the config %s", err, undone)
			}
		})
	}
}

func TestApplyGivesUpOnAFileThatKeepsChanging(t *testing.T) {
	path := filepath.Join(scratchHome(t), "file")
	_, err := Apply(func(p *wiring.Plan) error {
		old, _ := userfile.Load(path)
		p.Write(old, "credd's", wiring.FileOptions{Mode: 0o600})
		return os.WriteFile(path, []byte(old.Text+"x"), 0o600)
	})
	text, _ := os.ReadFile(path)
	if !errors.Is(err, userfile.ErrChanged) || string(text) != strings.Repeat("x", maxPlans) {
		t.Fatalf("got %v, and the text %q", err, text)
	}
}

func TestASignalEndsTheWaitForAnotherSetup(t *testing.T) {
	scratchHome(t)
	interrupt, stop := holdSignals()
	defer stop()
	first, err := lockHome(interrupt)
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	if err := unix.Kill(os.Getpid(), unix.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if _, err := lockHome(interrupt); !errors.Is(err, errInterrupted) {
		t.Fatalf("got %v", err)
	}
}

// BenchmarkWireHome plans a second setup, which has the first one's files to read.
// Its time should grow in step with the hosts.
func BenchmarkWireHome(b *testing.B) {
	for _, hosts := range []int{500, 4000} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			scratchHome(b)
			if _, err := Apply(wireHosts(b, hosts/2)); err != nil {
				b.Fatal(err)
			}
			steps := wireHosts(b, hosts)
			for b.Loop() {
				if _, err := Preview(steps); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
