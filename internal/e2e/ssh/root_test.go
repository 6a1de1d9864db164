//go:build e2e && root

package ssh

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"credd/internal/lab"
)

func TestAgentChecksTheCallersUID(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), lab.Dir(t)
	w.User = w.Env("CREDD_SOCKET="+dir+"/credd.sock", "SSH_AUTH_SOCK="+dir+"/ssh.sock")
	block := w.store(t, "deploy", lab.NewSSHKey(t).Private)
	served := func(uid uint32) bool {
		cmd := w.Command(t, "ssh-add", "-L")
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return strings.Contains(lab.Run(t, cmd).Stdout, "deploy")
	}
	private := func() bool {
		info, err := os.Stat(dir + "/ssh.sock")
		must(t, err)
		return info.Mode().Perm() == 0o600
	}

	w.serve(t, block)
	if !private() || served(2000) {
		t.Fatal("without allow_uids, the agent is open to another uid")
	}

	w.WriteConfig(t, block, "socket { allow_uids = [2000] }")
	lab.Eventually(t, "uid 2000 to be served", func() bool { return served(2000) })
	if served(2001) {
		t.Error("uid 2001 was served")
	}
	w.mustReport(t, "", "uid 2001", "allow_uids")

	w.WriteConfig(t, block)
	lab.Eventually(t, "the socket to close again", private)
	if served(2000) {
		t.Error("uid 2000 is still served")
	}
}
