package wire

import (
	"time"

	"credd/internal/credential"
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
}

// A ConfigReport describes the config in force.
type ConfigReport struct {
	File            string       `json:"file,omitempty"`
	LoadedAt        time.Time    `json:"loaded_at"`
	ReloadError     string       `json:"reload_error,omitempty"`
	Rules           []RuleReport `json:"rules"`
	SSHKeys         []string     `json:"ssh_keys"`
	RememberSeconds int64        `json:"remember_seconds"`
}

// A RuleReport describes one rule.
type RuleReport struct {
	Pattern string              `json:"pattern"`
	Source  string              `json:"source"`
	Clients []credential.Client `json:"clients"`
}

// A LoginReport describes the daemon's login to Vault.
type LoginReport struct {
	Address     string `json:"address"`
	Method      string `json:"method"`
	LoggedIn    bool   `json:"logged_in"`
	SecondsLeft int64  `json:"seconds_left,omitempty"` // absent if there is no known end
	Leases      int    `json:"leases"`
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
}

// A PathReport is one of the winning rule's Vault paths.
type PathReport struct {
	Path          string       `json:"path"`
	DocumentsOnly bool         `json:"documents_only,omitempty"`
	Cached        *EntryReport `json:"cached,omitempty"`
	Fields        []string     `json:"fields,omitempty"` // the ones that a cached reply is read from
	Error         string       `json:"error,omitempty"`
}

// A NearMiss is a rule that does not answer a target, and why.
type NearMiss struct {
	RuleReport
	Reason string `json:"reason"`
}
