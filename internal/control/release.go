package control

import "credd/internal/failure"

// unknownRequest ends the message of a daemon that does not understand a request.
const unknownRequest = "does not know this request"

// ErrOtherRelease is the error of a call that the daemon does not know, as after an upgrade.
var ErrOtherRelease = failure.Fault.Failf("the daemon that is running is of another release than this credd").
	WithHint("run `credd stop` where the daemon runs, and the next request starts the installed one; restart a service or a sidecar instead")
