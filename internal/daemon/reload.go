package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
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
	text, err := d.Source.Read()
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

// Watch reloads whenever the config file changes, until the daemon is closed.
func (d *Daemon) Watch() {
	if d.Source.File == "" {
		return
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		d.Log.Warn("cannot watch the config; send SIGHUP after a change", "error", err)
		return
	}
	d.OnClose(func() { _ = watcher.Close() })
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
			if name := filepath.Base(event.Name); slices.Contains(names, name) || strings.HasPrefix(name, "..") {
				settled = time.After(settleTime)
			}
		case <-watcher.Errors: // events were lost
			settled = time.After(settleTime)
		case <-settled:
			names = d.follow(watcher)
			d.reload(false)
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
	for _, path := range paths {
		if err := watcher.Add(filepath.Dir(path)); err != nil && !errors.Is(err, fsnotify.ErrClosed) {
			d.Log.Warn("cannot watch the config; send SIGHUP after a change", "error", err)
		}
		names = append(names, filepath.Base(path))
	}
	return names
}
