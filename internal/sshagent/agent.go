// Package sshagent serves the config's ssh_key blocks as an ssh-agent whose
// callers can list and sign, and nothing else.
package sshagent

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"credd/internal/broker"
	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/daemon"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/socket"
	"credd/internal/wire"
)

// How long a listed key signs for its caller although it has been replaced. ssh
// lists once for a login, and that list may itself start the refresh.
const listLife = 5 * time.Second

var (
	errReadOnly  = errors.New("credd's keys come from its config")
	errNoSuchKey = errors.New("no such key")
)

// A session is the agent as one caller sees it, one request at a time.
type session struct {
	*Server
	peer      socket.Peer
	forwarded bool // the requests may be another host's
	listed    []identity
	listedAt  time.Time
}

// An identity is one ssh_key, ready to use.
type identity struct {
	name   string
	public ssh.PublicKey // a certificate, for a signed key
	signer ssh.Signer
}

func (id identity) signsFor(key ssh.PublicKey) bool {
	return bytes.Equal(id.signer.PublicKey().Marshal(), key.Marshal())
}

// keys returns those that the caller may use under the config as it is now.
func (s *session) keys() []*rule.Rule {
	if !s.daemon.Admits(s.peer) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.daemon.Broker.Config().SSHKeys), func(k *rule.Rule) bool {
		return s.forwarded && !k.Forward
	})
}

// explainIfKeyless records why tofu is offered no key, since it says only that its login failed.
func (s *session) explainIfKeyless() {
	if len(s.keys()) > 0 {
		return
	}
	for _, k := range s.daemon.Broker.Config().SSHKeys {
		e := s.event(wire.List, k)
		e.Err = failure.Fault.Failf("ssh_key %q was not offered: a `connection` block forwards the agent to its host", k.Name).
			WithHint("add `forward = true` to the key that it logs in with")
		s.daemon.Record(e)
	}
}

// list loads the keys side by side. One that is broken is recorded and left
// out, so that it does not hide the others.
func (s *session) list() {
	keys := s.keys()
	loaded := make([]identity, len(keys))
	var loading sync.WaitGroup
	for i, k := range keys {
		loading.Go(func() {
			defer failure.LogPanic(s.daemon.Log)
			e := s.event(wire.List, k)
			loaded[i], e.Trace, e.Err = s.load(k)
			s.daemon.Record(e)
		})
	}
	loading.Wait()
	s.listed = slices.DeleteFunc(loaded, func(id identity) bool { return id.signer == nil })
	s.listedAt = time.Now()
}

func (s *session) event(op wire.Op, k *rule.Rule) daemon.Event {
	return daemon.Event{Trace: broker.Trace{Client: credential.SSH, Host: k.Name}, Peer: s.peer, Op: op, Began: time.Now()}
}

func (s *session) load(k *rule.Rule) (identity, broker.Trace, error) {
	ctx, keys := context.Background(), s.daemon.Broker
	if k.Params == nil {
		signer, trace, err := keys.StoredKey(ctx, s.peer.UID, k.Name)
		if err != nil {
			return identity{}, trace, err
		}
		return identity{k.Name, signer.PublicKey(), signer}, trace, nil
	}
	signer, err := s.ownKey(k.Name)
	if err != nil {
		return identity{}, broker.Trace{Client: credential.SSH, Host: k.Name}, err
	}
	cert, trace, err := keys.Certificate(ctx, s.peer.UID, k.Name, signer.PublicKey())
	if err != nil {
		return identity{}, trace, err
	}
	return identity{k.Name, cert, signer}, trace, nil
}

// ownKey returns the key that Vault certifies under this name. It outlasts its
// certificates, so that one can be replaced between ssh's list and its sign.
func (s *Server) ownKey(name string) (ssh.Signer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ownKeys[name] == nil {
		_, key, err := ed25519.GenerateKey(rand.Reader)
		if err != nil {
			return nil, err
		}
		if s.ownKeys[name], err = ssh.NewSignerFromKey(key); err != nil {
			return nil, err
		}
	}
	return s.ownKeys[name], nil
}

func (s *session) List() ([]*agent.Key, error) {
	s.list()
	var keys []*agent.Key
	for _, id := range s.listed {
		keys = append(keys, &agent.Key{Format: id.public.Type(), Blob: id.public.Marshal(), Comment: id.name})
	}
	return keys, nil
}

func (s *session) Sign(key ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return s.SignWithFlags(key, data, 0)
}

func (s *session) SignWithFlags(key ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	key, err := ssh.ParsePublicKey(key.Marshal())
	if err != nil {
		return nil, errNoSuchKey
	}
	if cert, ok := key.(*ssh.Certificate); ok {
		key = cert.Key
	}
	offered, k, ok := s.find(key)
	if !ok {
		s.list() // a caller need not have listed
		if offered, k, ok = s.find(key); !ok {
			return nil, errNoSuchKey
		}
	}
	e := s.event("sign", k)
	defer func() { s.daemon.Record(e) }()
	// Loaded again, so that a denial ends the key on open connections too.
	if _, e.Trace, e.Err = s.load(k); e.Err != nil {
		return nil, e.Err
	}
	var signature *ssh.Signature
	signature, e.Err = sign(offered.signer, data, flags)
	return signature, e.Err
}

// find returns what was lately listed for key, if it is still in the config.
func (s *session) find(key ssh.PublicKey) (identity, *rule.Rule, bool) {
	if clock.Age(time.Now(), s.listedAt) < listLife {
		for _, k := range s.keys() {
			if i := slices.IndexFunc(s.listed, func(id identity) bool { return id.name == k.Name && id.signsFor(key) }); i >= 0 {
				return s.listed[i], k, true
			}
		}
	}
	return identity{}, nil, false
}

func sign(signer ssh.Signer, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	rsa, ok := signer.(ssh.AlgorithmSigner)
	switch {
	case !ok || signer.PublicKey().Type() != ssh.KeyAlgoRSA:
		return signer.Sign(rand.Reader, data)
	case flags&agent.SignatureFlagRsaSha512 != 0:
		return rsa.SignWithAlgorithm(rand.Reader, data, ssh.KeyAlgoRSASHA512)
	case flags&agent.SignatureFlagRsaSha256 != 0:
		return rsa.SignWithAlgorithm(rand.Reader, data, ssh.KeyAlgoRSASHA256)
	}
	return nil, errors.New("credd does not sign with SHA-1")
}

func (*session) Add(agent.AddedKey) error       { return errReadOnly }
func (*session) Remove(ssh.PublicKey) error     { return errReadOnly }
func (*session) RemoveAll() error               { return errReadOnly }
func (*session) Lock([]byte) error              { return errReadOnly }
func (*session) Unlock([]byte) error            { return errReadOnly }
func (*session) Signers() ([]ssh.Signer, error) { return nil, errReadOnly }

// Extension takes ssh's word on what the connection is for. A forwarded one stays
// so, since the far host's own ssh then says that it only wants to log in. A
// binding can only take keys away, so its signature needs no check.
func (s *session) Extension(name string, contents []byte) ([]byte, error) {
	if name != "session-bind@openssh.com" {
		return nil, agent.ErrExtensionUnsupported
	}
	var binding struct {
		HostKey, SessionID, Signature []byte
		Forwarding                    bool
	}
	err := ssh.Unmarshal(contents, &binding)
	s.forwarded = s.forwarded || binding.Forwarding || err != nil
	return nil, err
}
