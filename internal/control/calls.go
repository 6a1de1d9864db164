package control

import (
	"credd/internal/credential"
	"credd/internal/wire"
)

// An Access says who may make a call, and on which of the daemon's two sockets.
type Access int

const (
	// AnyCaller is whoever the daemon admits.
	AnyCaller Access = iota
	// OwnersUID is the daemon's own uid and root, on either socket.
	OwnersUID
	// OwnersSocket is those two, on the socket that is never forwarded.
	OwnersSocket
)

// A Call is one thing that credd's commands ask of the daemon. Its types tie the
// client to the daemon's handler. Both travel as JSON, in which a
// credential.Secret is blank: a request's secret goes in wire.Request.Offered, and a
// reply's in wire.Response.Credential, where the daemon sees and logs it.
type Call[Request, Reply any] struct {
	Name   wire.Op
	Access Access
}

// The calls. Each has the method of Client that is named like it.
var (
	Ping       = Call[None, None]{"ping", AnyCaller}
	Reload     = Call[None, None]{"reload", AnyCaller}
	Status     = Call[None, wire.StatusReport]{"status", AnyCaller}
	Log        = Call[LogRequest, []wire.LogEntry]{"log", AnyCaller}
	Explain    = Call[AddressRequest, wire.Explanation]{"explain", AnyCaller}
	Peek       = Call[AddressRequest, PeekReply]{"peek", AnyCaller}
	Probe      = Call[ProbeRequest, string]{"probe", AnyCaller}
	CheckLogin = Call[VaultRequest, None]{"login", AnyCaller}

	Flush = Call[credential.Address, None]{"flush", OwnersUID}

	GiveToken   = Call[VaultRequest, None]{"give-token", OwnersSocket}
	BeginLogin  = Call[VaultRequest, wire.BrowserStart]{"begin-login", OwnersSocket}
	FinishLogin = Call[VaultRequest, None]{"finish-login", OwnersSocket}
	LendToken   = Call[LendRequest, None]{"lend-token", OwnersSocket}
	Set         = Call[SetRequest, wire.SetReport]{"set", OwnersSocket}
	Logout      = Call[VaultRequest, wire.Leftovers]{"logout", OwnersSocket}
	Stop        = Call[None, wire.Leftovers]{"stop", OwnersSocket}
)

// None is a request or a reply that says nothing.
type None struct{}

// A LogRequest asks for the entries after the one with this number.
type LogRequest struct{ After int64 }

// An AddressRequest is what a client would ask. With no client, it is from the
// first that has a rule.
type AddressRequest struct {
	Client  credential.Client
	Address credential.Address
}

// A PeekReply says whether there is a credential, or whether one would be minted.
type PeekReply struct{ Found, Mints bool }

// A ProbeRequest names a rule by its pattern or, for the clients SSH and AWS, a block.
type ProbeRequest struct {
	Client credential.Client
	Name   string
}

// A VaultRequest names one of the config's Vaults. Here and below, the default
// Vault has the empty name.
type VaultRequest struct{ Vault string }

// A LendRequest describes the borrower's Vault.
type LendRequest struct{ Vault, Address, Namespace string }

// A SetRequest says whose password to store. With no username, the stored one stays.
type SetRequest struct {
	AddressRequest
	Username string
	Path     string // in the default Vault, for a host that has no rule yet
}
