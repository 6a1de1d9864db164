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

// What credd's own commands ask for.
const (
	Ping       Op = "ping"
	CheckLogin Op = "login" // succeeds if the daemon's Vault login works
	Status     Op = "status"
	Explain    Op = "explain"
	Probe      Op = "probe"  // tries the client's rule, or with no client the ssh_key, of that Name
	Reload     Op = "reload" // if the file has changed
	Flush      Op = "flush"
	Stop       Op = "stop"
	Log        Op = "log" // the requests since After

	GiveToken Op = "give-token" // Offered.Password is a Vault token for the daemon to use
	LendToken Op = "lend-token" // asks for that token back, for a Vault's address and namespace
	Logout    Op = "logout"     // forgets that token

	// The two halves of a login in the browser, whose token stays in the daemon.
	// Offered.Password is the nonce, and then the query that the browser brought.
	BeginLogin  Op = "begin-login"
	FinishLogin Op = "finish-login"

	// Peek is a Get that mints nothing and leaves no trace. Where Get would
	// mint, the response has Mints set and no credential.
	Peek Op = "peek"
)

// NoCredential is the finding of a Probe whose secret is there, and has nothing
// for the client.
const NoCredential = "no credential for this client"

// An Address is what a client asked about, as it spelled it.
type Address struct {
	Scheme, Host, Path string
}

// ParseAddress splits [scheme://]host[/path].
func ParseAddress(url string) Address {
	scheme, host, path := credential.SplitURL(url)
	return Address{scheme, host, path}
}

// A Request is one question to the daemon.
type Request struct {
	Op      Op
	Client  credential.Client // empty for the first that has a rule
	Address Address
	// Offered is the login to store or erase, or what git knows already.
	Offered credential.Credential
	// Rejected is the ValueID of an earlier answer that the server refused.
	Rejected string
	// Name is what to Probe, the profile of an AWS Get, or the address of the
	// Vault for LendToken.
	Name      string
	Namespace string // for LendToken
	Vault     string // the name of a Vault in the config; empty for the default
	After     int64  // the Number of the last LogEntry that the caller has

	// Caller tells apart the long-running programs behind git's requests, so
	// that one which loops can be stopped. Program is its name, for the log.
	Caller, Program string
}

// A Response is the daemon's answer.
type Response struct {
	Failure    *failure.Error
	Found      bool
	Credential credential.Credential
	Remembered bool          // the credential is a client's own, not Vault's
	ValueID    string        // set if it came from the cache, so a fresher one may exist
	KeepFor    time.Duration // how long the caller may reuse it
	Mints      bool          // see Peek
	Declined   bool          // a Store was for a host that credd does not serve, and nothing was kept
	Logins     []Listed
	Report     string // JSON of a Report, or a Probe's finding
}

// A Report is what a Response can carry as JSON.
type Report interface {
	StatusReport | Explanation | []LogEntry | Leftovers | BrowserStart
}

// Listed is one line of the answer to List.
type Listed struct {
	Server, Username string
}
