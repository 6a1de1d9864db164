// Package wire is the private protocol between the helpers and the daemon: one
// request and one response on each connection.
package wire

import (
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

// Release is the version of this build, set by the linker.
var Release = "dev"

// An Op is what a request asks for.
type Op string

// What helpers ask for.
const (
	Get   Op = "get"
	Store Op = "store"
	Erase Op = "erase"
	List  Op = "list"
)

// Control carries a call of package control, which helpers never make.
const Control Op = "control"

// NoCredential is the finding of a Probe whose secret is there, and has nothing
// for the client.
const NoCredential = "no credential for this client"

// A Request is one question to the daemon.
type Request struct {
	Op      Op
	Client  credential.Client // empty for the first that has a rule
	Address credential.Address
	// Offered is the login to store or erase, or what git knows already.
	Offered credential.Credential
	// Rejected is the ValueID of an earlier answer that the server refused.
	Rejected string
	// Name is that of the block that the clients AWS and SSH ask for.
	Name string
	// VaultAddr is the caller's VAULT_ADDR. It may hold a password, so it is never shown.
	VaultAddr string

	// Caller tells apart the long-running programs behind git's requests, so
	// that one which loops can be stopped. Program is its name, for the log.
	Caller, Program string
	// PID is the helper's own and ParentPID its client's, as the helper sees them.
	// They are set for a client that asks once and keeps the answer while it runs.
	PID, ParentPID int64

	// For Control: which call this is, and its request.
	Call Op
	Body string
}

// A Response is the daemon's answer.
type Response struct {
	Failure    *failure.Error
	Found      bool
	Credential credential.Credential
	Remembered bool          // the credential is a client's own, not Vault's
	ValueID    string        // set if it came from the cache, so a fresher one may exist
	KeepFor    time.Duration // how long the caller may reuse it
	Declined   bool          // a Store kept nothing, and the client's own store may; a Failure can say why
	// ForAnyHost means that the rule is for *, and so has left git's other helpers in
	// place. FlagPath is then the path of a --rule that gives this host the same
	// answer, unless the rule says more than a flag can.
	ForAnyHost bool
	FlagPath   string
	Notice     string // for the user, after an Erase of a login that came from Vault
	Logins     []Listed
	Body       string // the reply to a Control
}

// Listed is one line of the answer to List.
type Listed struct {
	Server, Username string
}
