// Package vault logs in to Vault, reads and mints secrets, and keeps tokens and
// leases alive. It repeats no call that may have minted, and passes on no text
// of a reply in an error, since that may hold a secret. The exception is the reason
// for a refused login, as [Quote] leaves it.
//
// A [Client] is one identity at one Vault. It has four parts: an [API] that makes
// single calls, the tokens, the leases, and what it knows of the mounts.
//
// # The states of a token
//
// A token has one of three origins. credd logs in for it, or reads it from the
// user's file or variable (given), or receives it from `credd login` (handed).
//
//   - Current: new calls use it. One from a login is renewed at half its life,
//     and replaced by a new login when Vault grants too little. A handed one is
//     renewed likewise but cannot be replaced. A given one is read again for
//     each call, and is renewed only for the sake of its leases.
//   - Replaced: a newer login is current. It is renewed for as long as its leases
//     need, since a lease dies with the token that minted it.
//   - Doubtful: Vault refuses it even the calls that any token may make, and does
//     not say why. That is so of a dead token at OpenBao, and of a live one
//     outside its token_bound_cidrs. credd tries a login if it can, and otherwise
//     keeps the token, to try it again every few seconds.
//   - Overdue: its known end has passed, but a renewal whose reply was lost may
//     have worked. It is not used until another one has. It and its leases are
//     kept for as long as they may live, to be renewed, and revoked or counted.
//   - Ended: its time is up, or Vault has called it invalid. Its leases end with
//     it. The next call logs in, or reads the given token again.
//
// When a given token is no longer the same, or a handed one ends, the identity
// has changed. Calls then fail with [ErrTokenChanged], and the caller starts a
// new Client. Closing a Client revokes the tokens that are credd's own.
package vault
