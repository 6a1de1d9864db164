package wire

import (
	"slices"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

// The types below are also what --json prints, so scripts depend on their
// names. None holds a value from a secret.

// A StatusReport answers Status.
type StatusReport struct {
	Version  string          `json:"version"`
	PID      int             `json:"pid"`
	Socket   string          `json:"socket"`
	Config   ConfigReport    `json:"config"`
	Login    LoginReport     `json:"login"`
	Cache    []EntryReport   `json:"cache"`
	Failures []FailureReport `json:"failures"`

	Vaults    []LoginReport   `json:"vaults"`    // the named ones; Login is the default's
	Unmatched []HostReport    `json:"unmatched"` // hosts that were asked about and have no rule
	Refused   []RefusalReport `json:"refused"`
}

// LoginsInUse returns the logins to the Vaults that the config reads from.
func (s StatusReport) LoginsInUse() []LoginReport {
	logins := append([]LoginReport{s.Login}, s.Vaults...)
	return slices.DeleteFunc(logins, func(l LoginReport) bool { return l.Unused })
}

// A ConfigReport describes the config in force.
type ConfigReport struct {
	File            string       `json:"file,omitempty"`
	LoadedAt        time.Time    `json:"loaded_at"`
	ReloadError     string       `json:"reload_error,omitempty"`
	Rules           []RuleReport `json:"rules"`
	HiddenRules     int          `json:"hidden_rules,omitempty"` // those that allow_uids keeps from this caller
	SSHKeys         []string     `json:"ssh_keys"`
	AWSProfiles     []string     `json:"aws_profiles"`
	Includes        []string     `json:"includes,omitempty"` // the files that were read besides File
	RememberSeconds int64        `json:"remember_seconds"`
}

// A RuleReport describes one rule.
type RuleReport struct {
	Pattern string              `json:"pattern"`
	Source  string              `json:"source"`
	Clients []credential.Client `json:"clients"`
	Vault   string              `json:"vault,omitempty"`
}

// A LoginReport describes the daemon's login to Vault.
type LoginReport struct {
	Name        string `json:"name,omitempty"` // absent for the default Vault
	Address     string `json:"address"`
	Namespace   string `json:"namespace,omitempty"`
	Method      string `json:"method"`
	LoggedIn    bool   `json:"logged_in"`
	SecondsLeft int64  `json:"seconds_left,omitempty"` // absent if there is no known end
	Leases      int    `json:"leases"`
	Unused      bool   `json:"unused,omitempty"`       // nothing in the config reads from it
	LimitedUses bool   `json:"limited_uses,omitempty"` // the token has num_uses, so it cannot mint
	Error       string `json:"error,omitempty"`
	Hint        string `json:"hint,omitempty"`
}

// An EntryReport describes one cached reply from Vault.
type EntryReport struct {
	Path        string `json:"path"`
	Minted      bool   `json:"minted"`
	AgeSeconds  int64  `json:"age_seconds"`
	SecondsLeft int64  `json:"seconds_left,omitempty"`
	Rejected    bool   `json:"rejected,omitempty"`
	Vault       string `json:"vault,omitempty"`
	Exchange    string `json:"exchange,omitempty"` // what the keys at Path were exchanged for
}

// A FailureReport is one request that failed lately.
type FailureReport struct {
	Time   time.Time         `json:"time"`
	Client credential.Client `json:"client"`
	Host   string            `json:"host"`
	Error  string            `json:"error"`
	Hint   string            `json:"hint,omitempty"`
}

// An Explanation answers Explain.
type Explanation struct {
	Client    credential.Client `json:"client"`
	Host      string            `json:"host"`
	Rule      *RuleReport       `json:"rule"` // nil if none matches
	Paths     []PathReport      `json:"paths"`
	Near      []NearMiss        `json:"near"`
	LastError *FailureReport    `json:"last_error,omitempty"`
	// Replace is the `credd set` that replaces this login, unless it is known to be minted.
	Replace string `json:"replace,omitempty"`
}

// A PathReport is one of the winning rule's Vault paths.
type PathReport struct {
	Path          string       `json:"path"`
	DocumentsOnly bool         `json:"documents_only,omitempty"`
	Cached        *EntryReport `json:"cached,omitempty"`
	Fields        []string     `json:"fields,omitempty"` // the ones that a cached reply is read from
	Error         string       `json:"error,omitempty"`
	// Hosts are those of a cached document that has no entry for the request.
	Hosts []string `json:"hosts,omitempty"`
	// Accounts is how many a cached document has for git to choose from.
	Accounts int `json:"accounts,omitempty"`
}

// A NearMiss is a rule that does not answer a target, and why.
type NearMiss struct {
	RuleReport
	Reason string `json:"reason"`
}

// A HostReport is a host that a client asked about, and when it last did.
type HostReport struct {
	Time   time.Time         `json:"time"`
	Client credential.Client `json:"client"`
	Host   string            `json:"host"`
}

// A RefusalReport is a value that a host has refused, and that has neither
// changed nor worked there since.
type RefusalReport struct {
	HostReport
	Path    string `json:"path"`
	Vault   string `json:"vault,omitempty"`
	Replace string `json:"replace,omitempty"` // as in an Explanation
}

// Hint says how to mend the refusal.
func (r RefusalReport) Hint() string {
	if r.Replace == "" {
		return "give the role behind " + r.Path + " access to it"
	}
	return "if it has expired or was revoked, store a new one with `" + r.Replace + "`"
}

// Err returns the refusal as an error with that hint.
func (r RefusalReport) Err() *failure.Error {
	return failure.Denial.Failf("%s refused the credential from %s", r.Host, r.Path).WithHint("%s", r.Hint())
}

// A SetReport answers Set.
type SetReport struct {
	Stored   []StoredLogin
	Notes    []failure.Error // of the host's other logins, which were left alone
	Failures []failure.Error // of those that had the same password, and still do
}

// A StoredLogin is one secret that Set has written.
type StoredLogin struct {
	Path, Vault string
	Clients     []credential.Client
}

// A LogEntry is one request. A list of them answers Log.
type LogEntry struct {
	Number   int64             `json:"number"` // counts from 1 at the daemon's start
	Time     time.Time         `json:"time"`
	UID      uint32            `json:"uid"`
	PID      int               `json:"pid"`
	Program  string            `json:"program,omitempty"`
	Client   credential.Client `json:"client"`
	Op       Op                `json:"op"`
	Host     string            `json:"host"`
	Rule     string            `json:"rule,omitempty"`
	Vault    string            `json:"vault,omitempty"`
	Path     string            `json:"path,omitempty"`
	Version  int               `json:"version,omitempty"`
	Outcome  string            `json:"outcome"`
	From     string            `json:"from,omitempty"`
	Duration time.Duration     `json:"duration"`
	Error    string            `json:"error,omitempty"`
	Hint     string            `json:"hint,omitempty"`
}

// Leftovers answers Stop and Logout with what could not be revoked.
type Leftovers struct {
	Tokens int `json:"tokens"`
	Leases int `json:"leases"`
}

// A BrowserStart answers BeginLogin.
type BrowserStart struct {
	URL  string `json:"url"`
	Port int    `json:"port"` // of localhost, to which the browser comes back
}
