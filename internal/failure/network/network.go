// Package network says why a call got no reply. It is apart from package
// failure, which the helpers link, since they link no TLS.
package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"syscall"
)

// A Cause is why a call got no reply, in words that follow "cannot reach HOST: ".
type Cause string

// The causes, besides those that the system names, such as "connection refused".
const (
	NoProxy          Cause = "the proxy does not answer"
	NoSuchName       Cause = "its name does not resolve"
	TimedOut         Cause = "it did not answer in time"
	Closed           Cause = "it closed the connection"
	UnknownAuthority Cause = "its TLS certificate is from an unknown authority"
	OtherName        Cause = "its TLS certificate is for another name"
	BadCertificate   Cause = "its TLS certificate has expired or is not valid"
	RefusedHandshake Cause = "it ended the TLS handshake"
	Unknown          Cause = "it gave no usable reply"
)

// CauseOf picks the cause out of err, whose own text can quote a URL with a
// token in it, or what the server sent.
func CauseOf(err error) Cause {
	op, isOp := errors.AsType[*net.OpError](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case isOp && (op.Op == "proxyconnect" || op.Op == "socks connect"):
		return NoProxy
	case errors.As(err, new(*net.DNSError)):
		return NoSuchName
	case isErrno:
		return Cause(errno.Error())
	case errors.As(err, new(x509.HostnameError)):
		return OtherName
	case errors.As(err, new(x509.CertificateInvalidError)):
		return BadCertificate
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return UnknownAuthority
	case isOp && op.Op == "remote error":
		return RefusedHandshake
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled), isNetErr && netErr.Timeout():
		return TimedOut
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Closed
	}
	return Unknown
}
