package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// An editor saves in several steps, and the file is whole only after the last.
	settleTime = 100 * time.Millisecond
	// Keeps a slow token helper from holding up a shutdown.
	reloadTimeout = time.Second
)

// Reload reads the config and the given token again. A bad config leaves the
// last good one in force.
func (d *Daemon) Reload() { d.reload(true) }

func (d *Daemon) reload(evenIfSame bool) {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	text, err := d.reread()
	if d.closed || !evenIfSame && err == nil && d.text != nil && bytes.Equal(text, d.text) {
		return
	}
	defer d.trim.Reset(trimAfter)
	if d.text = text; err == nil {
		err = d.adopt(text)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reloadErr = err; err != nil {
		d.metrics.ReloadFailed()
		d.Log.Error("the reload failed; the last good config stays in force", "error", err)
		return
	}
	d.loadedAt = time.Now()
	d.Log.Info("reloaded", "rules", len(d.Broker.Config().Rules.All()))
}

// reread leaves a pipe alone, which would give nothing the second time, or block.
func (d *Daemon) reread() ([]byte, error) {
	if d.piped {
		return d.text, nil
	}
	return d.Source.Read()
}

func (d *Daemon) adopt(text []byte) error {
	if d.Source.File != "" && len(bytes.TrimSpace(text)) == 0 {
		return fmt.Errorf("%s is empty", d.Source.File) // more likely half saved than meant
	}
	c, err := d.Source.Parse(text)
	if err != nil {
		return err
	}
	d.warn(c)
	ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
	defer cancel()
	if err := d.Broker.Reload(ctx, c); err != nil {
		return err
	}
	if err := errors.Join(d.claim.Share(d.Shared()), d.Apply(d)); err != nil {
		d.metrics.ReloadFailed()
		d.Log.Error("the new config is in force, but not all its files were written", "error", err)
	}
	return nil
}

// Watch reloads whenever the config file changes, and stops the daemon if its
// socket is removed, since nobody could then reach it even to stop it.
func (d *Daemon) Watch() {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		d.Log.Warn("cannot watch the config; send SIGHUP after a change", "error", err)
		return
	}
	d.OnClose(func() { _ = watcher.Close() })
	_ = watcher.Add(d.Socket.File) // macOS cannot watch a socket
	go d.watch(watcher)
}

func (d *Daemon) watch(watcher *fsnotify.Watcher) {
	var (
		names   []string
		settled = time.After(0) // the file may have changed since Start read it
	)
	for {
		select {
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			// A ConfigMap's files are links through ..data, which is what changes.
			if name := filepath.Base(event.Name); event.Name == d.Socket.File || slices.Contains(names, name) || strings.HasPrefix(name, "..") {
				settled = time.After(settleTime)
			}
		case <-watcher.Errors: // events were lost
			settled = time.After(settleTime)
		case <-settled:
			if d.claim.Lost() {
				d.Log.Warn("the socket has been removed, so the daemon stops")
				d.stop()
			} else if d.Source.File != "" && !d.piped {
				names = d.follow(watcher)
				d.reload(false)
			}
		}
	}
}

// follow watches the folders of the file and of what it links to, since a
// watch on the file itself ends when it is replaced. It returns their names.
func (d *Daemon) follow(watcher *fsnotify.Watcher) (names []string) {
	paths := []string{d.Source.File}
	if target, err := filepath.EvalSymlinks(d.Source.File); err == nil {
		paths = append(paths, target)
	}
	if _, err := os.Readlink(filepath.Dir(d.Source.File)); err == nil {
		paths = append(paths, filepath.Dir(d.Source.File))
	}
	for _, path := range paths {
		if err := watcher.Add(filepath.Dir(path)); err != nil && !errors.Is(err, fsnotify.ErrClosed) {
			d.Log.Warn("cannot watch the config; send SIGHUP after a change", "error", err)
		}
		names = append(names, filepath.Base(path))
	}
	return names
}
