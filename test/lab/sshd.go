package lab

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

// SSHServer is a real OpenSSH server that runs nothing but git-shell. It admits
// nobody until [SSHServer.Authorize] or [SSHServer.TrustCA].
type SSHServer struct {
	Host    string // 127.0.0.1:PORT
	User    string // the account to log in to, and so the principal that a certificate needs
	Process *Process
	dir     string
}

// NewSSHServer starts a server for the account that runs the tests. The settings are
// lines of an sshd_config, which win over the usual ones.
func NewSSHServer(t T, settings ...string) *SSHServer {
	t.Helper()
	account, err := user.Current()
	check(t, err)
	s := &SSHServer{Host: FreeAddr(t), User: account.Username, dir: Dir(t)}

	Run(t, command(s.dir, Tool(t, "ssh-keygen"), "-t", "ed25519", "-N", "", "-f", "host_key")).Must(t)
	Files{
		"authorized_keys": "",
		"user_ca":         "",
		"known_hosts":     "lab " + ReadFile(t, s.dir+"/host_key.pub"),
		"sshd_config": strings.Join(settings, "\n") + "\n" + fmt.Sprintf(`ListenAddress %[1]s
HostKey %[2]s/host_key
AuthorizedKeysFile %[2]s/authorized_keys
TrustedUserCAKeys %[2]s/user_ca
AuthenticationMethods publickey
ForceCommand '%[3]s' shell -c "$SSH_ORIGINAL_COMMAND"
SetEnv HOME=%[2]s GIT_CONFIG_NOSYSTEM=1
DisableForwarding yes
PermitUserRC no
PerSourcePenalties no
StrictModes no
PidFile none
LogLevel VERBOSE
`, s.Host, s.dir, Tool(t, "git")),
		// ssh finds ~/.ssh through the passwd file, whatever HOME says.
		"ssh_config": fmt.Sprintf(`BatchMode yes
IdentityFile none
HostKeyAlias lab
UserKnownHostsFile %s/known_hosts
GlobalKnownHostsFile none
UpdateHostKeys no
`, s.dir),
	}.Write(t, s.dir)

	s.Process = Start(t, s.command(t))
	s.Process.Await(t, func() bool { return strings.Contains(s.Process.Log(), "Server listening") })
	return s
}

// Authorize admits exactly these keys, each a line of an authorized_keys file.
func (s *SSHServer) Authorize(t T, publicKeys ...string) {
	t.Helper()
	WriteFile(t, s.dir+"/authorized_keys", strings.Join(publicKeys, "\n")+"\n")
}

// TrustCA admits the certificates that this key signs.
func (s *SSHServer) TrustCA(t T, publicKey string) {
	t.Helper()
	WriteFile(t, s.dir+"/user_ca", publicKey+"\n")
}

// AddRepo is like [Forge.AddRepo], and returns an ssh:// URL.
func (s *SSHServer) AddRepo(t T, name string, files Files) string {
	t.Helper()
	path := filepath.Join(s.dir, name+".git")
	newRepo(t, path, files)
	return "ssh://" + s.User + "@" + s.Host + path
}

// Env returns the GIT_SSH_COMMAND that knows this server's host key and uses no
// key file. Keys come from SSH_AUTH_SOCK, or from further arguments to ssh.
func (s *SSHServer) Env(sshArgs ...string) string {
	return "GIT_SSH_COMMAND=" + strings.Join(append([]string{"ssh", "-F", s.dir + "/ssh_config"}, sshArgs...), " ")
}

// Config returns the ssh config of [SSHServer.Env], for a test to add to.
func (s *SSHServer) Config(t T) string {
	t.Helper()
	return ReadFile(t, s.dir+"/ssh_config")
}

// SSHKey is a key pair from ssh-keygen.
type SSHKey struct {
	File            string // holds Private
	Private, Public string
}

// NewSSHKey runs ssh-keygen: by default for an ed25519 key with no passphrase,
// else as in "-t", "rsa", "-m", "PEM".
func NewSSHKey(t T, keygenArgs ...string) SSHKey {
	t.Helper()
	dir := Dir(t)
	Run(t, command(dir, Tool(t, "ssh-keygen"), append([]string{"-t", "ed25519", "-N", "", "-C", "lab", "-f", "key"}, keygenArgs...)...)).Must(t)
	file := filepath.Join(dir, "key")
	return SSHKey{file, Hide(ReadFile(t, file)), strings.TrimSpace(ReadFile(t, file+".pub"))}
}

func (s *SSHServer) command(t T) *exec.Cmd {
	t.Helper()
	sshd := []string{Tool(t, "sshd"), "-D", "-e", "-f", s.dir + "/sshd_config"}
	if os.Getuid() != 0 {
		return command(s.dir, sshd[0], sshd[1:]...)
	}
	// Under root, sshd needs an account and an empty folder for privilege
	// separation. A mount namespace supplies them without changing the machine.
	WriteFile(t, s.dir+"/passwd", fmt.Sprintf("%s:*:0:0::%s:/bin/sh\nsshd:*:65534:65534::/var/empty:/bin/false\n", s.User, s.dir))
	const script = `mount --bind passwd /etc/passwd
		mount -t tmpfs -o mode=755 none /var
		mount -t tmpfs -o mode=755 none /run
		mkdir -m 755 /var/empty /run/sshd
		exec "$@"`
	return command(s.dir, Tool(t, "unshare"), append([]string{"--mount", "sh", "-ec", script, "sh"}, sshd...)...)
}
