package process

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAProcessIsReadWhole(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	folder, _ := filepath.EvalSymlinks(t.TempDir())
	child := exec.Command("/bin/sh", "-c", "echo; read line", long, "last")
	child.Dir, child.Env = folder, []string{"LONG=" + long, "LAST=1"}
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), child.Wait() }()
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}

	pid := child.Process.Pid
	if found := slices.Collect(Ancestors(pid)); len(found) < 2 || found[0].PID != pid || found[1].PID != os.Getpid() ||
		!strings.HasSuffix(found[0].Name, "sh") {
		t.Errorf("its ancestors are %v", found)
	}
	if !slices.Contains(Arguments(pid), "last") {
		t.Error("its last argument is missing")
	}
	if !slices.Contains(Environment(pid), "LAST=1") {
		t.Error("its last variable is missing")
	}
	if got := WorkingFolder(pid); got != folder {
		t.Errorf("it works in %q, want %q", got, folder)
	}
}

// The kernel gives a peer in another container the pid 0.
func TestThePidZeroIsNoProcess(t *testing.T) {
	if p := Find(0); p != (Process{}) {
		t.Errorf("got %v", p)
	}
}
