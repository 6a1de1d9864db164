package daemon

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"credd/internal/config"
)

// An editor saves in several steps, and the file is whole only after the last.
const settleTime = 100 * time.Millisecond

const cannotWatch = "cannot watch the config; send SIGHUP after a change"

// Watch reloads whenever the config file or one that it includes changes. It
// stops the daemon if its socket is removed, since nobody could then reach it
// even to stop it.
func (d *Daemon) Watch() {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		d.Log.Warn(cannotWatch, "error", err)
		return
	}
	d.OnClose(func() { _ = watcher.Close() })
	_ = watcher.Add(d.Socket.File) // macOS cannot watch a socket
	go d.watch(watcher)
}

func (d *Daemon) watch(watcher *fsnotify.Watcher) {
	var watched folders
	settled := time.After(0) // the file may have changed since Start read it
	for {
		select {
		case <-d.stopping:
			return
		case event, open := <-watcher.Events:
			if !open {
				return
			}
			if event.Name == d.Socket.File || watched.matter(event.Name) {
				settled = time.After(settleTime)
			}
		case <-watcher.Errors: // events were lost
			settled = time.After(settleTime)
		case <-settled:
			if d.claim.Lost() {
				d.stopForLostSocket()
			} else if d.Source.File != "" && !d.piped {
				watched = d.follow(watcher, watched)
				d.reload(false)
			}
		}
	}
}

// stopForLostSocket is silent if a stop is under way, since that removes the socket itself.
func (d *Daemon) stopForLostSocket() {
	select {
	case <-d.stopping:
	default:
		d.Log.Warn("the socket has been removed, so the daemon stops")
		d.stop()
	}
}

// folders are those to watch, each with the patterns of the names in it that
// matter. A watch on a file itself would end when the file is replaced.
type folders map[string][]string

func (f folders) matter(path string) bool {
	if f[path] != nil {
		return true // the folder itself has been renamed or removed
	}
	name := filepath.Base(path)
	return slices.ContainsFunc(f[filepath.Dir(path)], func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
}

// add watches for what matches a glob. It goes up for as long as a folder is
// missing or a wildcard, and from there to each link on the way, since such a
// folder may appear or be replaced.
func (f folders) add(glob string) {
	parent := filepath.Dir(glob)
	dirs, _ := filepath.Glob(parent)
	for _, dir := range dirs {
		f.addName(dir, filepath.Base(glob))
	}
	if parent == glob {
		return
	}
	if len(dirs) != 1 || config.QuoteGlob(dirs[0]) != parent {
		f.add(parent)
		return
	}
	for dir := dirs[0]; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if !isFolder(dir) {
			f.add(config.QuoteGlob(dir))
			return
		}
	}
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// addName watches for a pattern in one folder, and for the target of each link
// that matches it, which need not exist. A ConfigMap's files are such links.
func (f folders) addName(dir, pattern string) {
	// A folder has one watch whatever its names, so events come under its real one.
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || slices.Contains(f[dir], pattern) { // which also ends a loop of links
		return
	}
	f[dir] = append(f[dir], pattern)
	matches, _ := filepath.Glob(filepath.Join(config.QuoteGlob(dir), pattern))
	for _, path := range matches {
		target, err := os.Readlink(path)
		if err != nil {
			continue
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		f.add(config.QuoteGlob(filepath.Clean(target)))
	}
}

// foldersToWatch returns those in which the config's files are, or may appear.
func (d *Daemon) foldersToWatch() folders {
	text, _ := d.Source.Read() // a file that is gone includes nothing
	f := folders{}
	for _, glob := range append(d.Source.IncludePatterns(text), config.QuoteGlob(d.Source.File)) {
		f.add(glob)
	}
	return f
}

// follow moves the watches to where the config's files are now. It then looks
// again, since a change that came while it was moving them sent no event.
func (d *Daemon) follow(watcher *fsnotify.Watcher, watched folders) folders {
	wanted := d.foldersToWatch()
	for {
		for dir := range watched {
			_ = watcher.Remove(dir) // the name may be another folder's by now
		}
		for dir := range wanted {
			err := watcher.Add(dir)
			if err != nil && !errors.Is(err, fsnotify.ErrClosed) && !errors.Is(err, fs.ErrNotExist) {
				d.Log.Warn(cannotWatch, "error", err)
			}
		}
		watched, wanted = wanted, d.foldersToWatch()
		if maps.EqualFunc(watched, wanted, slices.Equal) {
			return watched
		}
	}
}
