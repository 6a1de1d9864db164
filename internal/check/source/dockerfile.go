package source

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"credd/internal/credential"
)

// Files with these endings stand beside a Dockerfile, or are the template of one.
var (
	besideDockerfiles = []string{".dockerignore", ".containerignore", ".md"}
	templateEndings   = []string{".j2", ".tmpl", ".tpl", ".template", ".in"}
)

// isDockerfile takes Dockerfile, app.Dockerfile, Dockerfile.dev and
// Dockerfile-dev, and the same for Containerfile. The last two need their
// capital letter, or dockerfile.go would be one.
func isDockerfile(base string) bool {
	for _, name := range []string{"Dockerfile", "Containerfile"} {
		if strings.HasSuffix(strings.ToLower("."+base), strings.ToLower("."+name)) {
			return true
		}
		if strings.IndexAny(strings.TrimPrefix(base, name), ".-_") == 0 && strings.HasPrefix(base, name) {
			return !slices.Contains(besideDockerfiles, path.Ext(base))
		}
	}
	return false
}

// A mention is an image on a line of a Dockerfile.
type mention struct {
	Source
	line int
}

func (f *finder) readDockerfile(file string) {
	if slices.Contains(templateEndings, path.Ext(file)) {
		f.addUnread(file)
		return
	}
	text, ok := f.read(file, credential.Docker)
	if !ok {
		return
	}
	mentions, err := imagesIn(text)
	if err != nil {
		var line int
		at, ok := errors.AsType[*parser.LocationError](err)
		if ok && len(at.Locations) > 0 && len(at.Locations[0]) > 0 {
			line = at.Locations[0][0].Start.Line
		}
		f.add(unparsable("as a Dockerfile").written("", credential.Docker), file, line)
	}
	for _, m := range mentions {
		f.add(m.Source, file, m.line)
	}
}

// A build follows a Dockerfile's instructions far enough to name its images.
type build struct {
	lexer    *shell.Lex
	args     arguments // those before the first FROM, which alone count for images
	started  bool      // a FROM has been seen
	stages   map[string]bool
	mentions []mention
}

func imagesIn(text []byte) ([]mention, error) {
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	b := build{lexer: shell.NewLex(parsed.EscapeToken), args: arguments{},
		stages: map[string]bool{"scratch": true}}
	if frontend, _, at, found := parser.DetectSyntax(text); found && len(at) > 0 {
		b.add(parseImage(frontend), frontend, at[0].Start.Line)
	}
	for _, instruction := range parsed.AST.Children {
		var words []string
		for word := instruction.Next; word != nil; word = word.Next {
			words = append(words, word.Value)
		}
		switch strings.ToLower(instruction.Value) {
		case "arg":
			b.declare(words)
		case "from":
			b.from(words, instruction.StartLine)
		case "copy", "run":
			b.borrow(instruction.Flags, instruction.StartLine)
		}
	}
	return b.mentions, nil
}

func (b *build) add(s Source, text string, line int) {
	b.mentions = append(b.mentions, mention{s.written(text, credential.Docker), line})
}

func (b *build) declare(words []string) {
	for _, word := range words {
		name, value, hasDefault := strings.Cut(word, "=")
		if b.started || !hasDefault {
			continue
		}
		if value, known := b.expand(value); known {
			b.args[name] = value
		} else {
			delete(b.args, name)
		}
	}
}

func (b *build) from(words []string, line int) {
	b.started = true
	if len(words) == 0 {
		return
	}
	image, known := b.expand(words[0])
	switch {
	case !known || strings.Contains(words[0], "$") && parseImage(image).Kind == Invalid:
		b.add(fromVariable(), words[0], line) // the build is given the rest
	case !b.stages[strings.ToLower(image)]:
		b.add(parseImage(image), image, line)
	}
	if len(words) == 3 {
		b.stages[strings.ToLower(words[2])] = true
	}
}

// borrow takes the images of COPY --from and RUN --mount.
func (b *build) borrow(flags []string, line int) {
	for _, flag := range flags {
		for option := range strings.SplitSeq(strings.TrimPrefix(flag, "--mount="), ",") {
			image, isFrom := strings.CutPrefix(strings.TrimPrefix(option, "--"), "from=")
			switch {
			case !isFrom:
			case strings.Contains(image, "$"):
				b.add(fromVariable(), image, line)
			case strings.ContainsAny(image, "/:@"): // a bare word is a stage or a named context
				b.add(parseImage(image), image, line)
			}
		}
	}
}

// expand gives up on long words and on ${NAME/pattern/replacement}, with either
// of which a few lines could fill the memory.
func (b *build) expand(word string) (value string, known bool) {
	if len(word) > maxShown || replacement().MatchString(word) {
		return "", false
	}
	result, err := b.lexer.ProcessWordWithMatches(word, b.args)
	for name := range result.Unmatched {
		if !strings.Contains(word, "${"+name+":-") && !strings.Contains(word, "${"+name+":+") {
			return "", false
		}
	}
	return result.Result, err == nil && len(result.Result) <= maxShown
}

var replacement = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}:#%]*/`) })

// arguments are the ARGs that have a default, as the lexer reads them.
type arguments map[string]string

func (a arguments) Get(name string) (string, bool) {
	value, found := a[name]
	return value, found
}

func (a arguments) Keys() []string { return slices.Collect(maps.Keys(a)) }
