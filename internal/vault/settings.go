package vault

import "credd/internal/credential"

// Settings say which Vault to call, and as whom. Files are named here and read
// when they are needed.
type Settings struct {
	Address   string
	Namespace string
	TLS       TLS
	Auth      Auth
}

// TLS names the files of the connection to Vault.
type TLS struct {
	CACert                string // a file or a folder of them, in place of the system's roots
	ClientCert, ClientKey string
	ServerName            string
}

// A Method is a way to come by a Vault token.
type Method string

// The methods. All but Token are logins, whose tokens are credd's own.
const (
	Token      Method = "token"
	Kubernetes Method = "kubernetes"
	JWT        Method = "jwt"
	AppRole    Method = "approle"
	Cert       Method = "cert"
)

// Auth holds the keys of one Method.
type Auth struct {
	Method Method
	Mount  string
	Role   string

	TokenFile string
	Token     credential.Secret // from the environment

	JWTFile, JWTEnv string

	RoleID, RoleIDFile string
	SecretIDFile       string
	Wrapped            bool
}
