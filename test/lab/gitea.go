package lab

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// Gitea is a real forge behind TLS that every [User] trusts. It serves git, LFS,
// an OCI registry at Host/OWNER/name, and the others under /api/packages/OWNER.
//
//	account := lab.SharedGitea(t).NewAccount(t)
//	token := account.NewToken(t)
//	url := account.AddRepo(t, "app", nil)
//	account.Revoke(t, token)
type Gitea struct {
	Host string // 127.0.0.1:PORT
	URL  string // https://127.0.0.1:PORT

	client *http.Client
	admin  *GiteaAccount
}

var sharedGitea shared[*Gitea]

// SharedGitea returns the one Gitea that parallel tests use together, since a start
// costs seconds of CPU. Each test keeps to accounts of its own.
func SharedGitea(t T) *Gitea {
	t.Helper()
	return sharedGitea.get(t, newGitea)
}

// giteaConfig switches off all that would leave loopback.
const giteaConfig = `RUN_MODE = prod
RUN_USER = %[1]s
WORK_PATH = %[2]s
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[3]s
ROOT_URL = https://127.0.0.1:%[3]s/
CERT_FILE = %[4]s
KEY_FILE = %[5]s
OFFLINE_MODE = true
LFS_START_SERVER = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
logger.router.MODE =
`

func newGitea(t T) *Gitea {
	t.Helper()
	ca := forgeCA.get(t, NewCA)
	g := &Gitea{
		Host:   FreeAddr(t),
		client: &http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: ca.TLSConfig()}},
	}
	g.URL = "https://" + g.Host
	g.admin = &GiteaAccount{Name: "lab-admin", Password: Canary(), gitea: g}

	gitea := installGitea(t, strings.TrimPrefix(g.Host, "127.0.0.1:"), ca.Issue(t, "gitea.test"))
	Run(t, gitea("migrate")).Must(t)
	Run(t, gitea("admin", "user", "create", "--admin", "--username", g.admin.Name, "--password", g.admin.Password,
		"--email", "admin@example.test", "--must-change-password=false")).Must(t)
	Start(t, gitea("web")).Await(t, func() bool {
		response, err := g.client.Get(g.URL + "/api/healthz")
		if err != nil {
			return false
		}
		response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
	return g
}

// installGitea makes Gitea's folder, and returns a maker of commands that run in it.
// Gitea does not run as root, so under root they run as nobody.
func installGitea(t T, port string, cert Cert) func(args ...string) *exec.Cmd {
	t.Helper()
	dir, program := Dir(t), Tool(t, "gitea")
	account, err := user.Current()
	check(t, err)
	var nobody *syscall.Credential
	if os.Getuid() == 0 {
		account, err = user.Lookup("nobody")
		check(t, err)
		uid, _ := strconv.Atoi(account.Uid) // on unix both are numbers
		gid, _ := strconv.Atoi(account.Gid)
		nobody = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		// The checkout may be in a folder that only root can enter.
		Run(t, command(dir, "install", "-m", "755", program, dir)).Must(t)
		program = dir + "/gitea"
	}
	Files{
		"app.ini": fmt.Sprintf(giteaConfig, account.Username, dir, port, dir+"/tls.crt", dir+"/tls.key"),
		"tls.crt": ReadFile(t, cert.CertFile),
		"tls.key": ReadFile(t, cert.KeyFile),
	}.Write(t, dir)
	Run(t, command(dir, "chown", "-R", account.Uid, dir)).Must(t)

	return func(args ...string) *exec.Cmd {
		cmd := command(dir, program, append([]string{"--config", dir + "/app.ini", "--work-path", dir}, args...)...)
		cmd.Env = append(cmd.Env, "USER="+account.Username)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
		return cmd
	}
}
