package userfile

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// A JSON is a document that keeps every byte that an edit does not touch.
type JSON struct {
	Object // the top level
	root   *hujson.Value
}

// An Object is one object of a JSON. Its methods take a name as docker does: for
// the last member that has it, in any letter case.
type Object struct {
	tree   *hujson.Object
	indent string // for a first member
}

// ParseJSON reads a document that is an object. Its error quotes nothing.
func ParseJSON(text []byte) (JSON, error) {
	root, err := hujson.Parse(bytes.Clone(text))
	top, isObject := root.Value.(*hujson.Object)
	if err != nil || !isObject {
		return JSON{}, errors.New("it is not a JSON object")
	}
	return JSON{Object{top, "\t"}, &root}, nil
}

// Text returns the document as it is after the edits so far.
func (j JSON) Text() string { return string(j.root.Pack()) }

// CutMembers returns a JSON object without some of the members that stand one
// level down, in the objects whose names isParent accepts. Those members are
// numbered from 0, in their order. A nil isParent means the top level itself.
func CutMembers(text []byte, isParent func(name string) bool, gone []int) ([]byte, error) {
	doc, err := ParseJSON(text)
	if err != nil {
		return nil, err
	}
	isGone, number := map[int]bool{}, -1
	for _, i := range gone {
		isGone[i] = true
	}
	cut := func(parent *hujson.Object) {
		had := len(parent.Members)
		Object{tree: parent}.remove(func(hujson.ObjectMember) bool { number++; return isGone[number] })
		if had > 0 && len(parent.Members) == 0 {
			parent.AfterExtra = nil
		}
	}
	if isParent == nil {
		cut(doc.tree)
		return doc.root.Pack(), nil
	}
	for _, m := range doc.tree.Members {
		if parent, ok := m.Value.Value.(*hujson.Object); ok && isParent(nameOf(m)) {
			cut(parent)
		}
	}
	return doc.root.Pack(), nil
}

func nameOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// Len returns the number of members.
func (o Object) Len() int { return len(o.tree.Members) }

// Has reports whether there is a member of this name.
func (o Object) Has(name string) bool { return o.find(name) != nil }

func (o Object) find(name string) *hujson.Value {
	for i, m := range slices.Backward(o.tree.Members) {
		if strings.EqualFold(nameOf(m), name) {
			return &o.tree.Members[i].Value
		}
	}
	return nil
}

// Literal returns a member's JSON, unless it is absent, an object or an array.
func (o Object) Literal(name string) string {
	value := o.find(name)
	if value == nil {
		return ""
	}
	literal, _ := value.Value.(hujson.Literal)
	return string(literal)
}

// Child returns the member of this name, if it is an object.
func (o Object) Child(name string) (Object, bool) {
	value := o.find(name)
	if value == nil {
		return Object{}, false
	}
	inner, ok := value.Value.(*hujson.Object)
	indent := strings.TrimLeft(string(o.lineStart()), "\r\n")
	return Object{inner, indent + indent}, ok
}

// MakeChild is Child, but it adds the object, or puts one in place of a null.
func (o Object) MakeChild(name string) Object {
	inner, ok := o.Child(name)
	if !ok {
		o.set(name, &hujson.Object{AfterExtra: o.lineStart()})
		inner, _ = o.Child(name)
	}
	return inner
}

// lineStart returns the space before a member, in the file's own style.
func (o Object) lineStart() hujson.Extra {
	if len(o.tree.Members) > 0 {
		return o.tree.Members[0].Name.BeforeExtra
	}
	return hujson.Extra("\n" + o.indent)
}

// Set makes a member this string.
func (o Object) Set(name, value string) { o.set(name, hujson.String(value)) }

// SetLiteral is the inverse of Literal.
func (o Object) SetLiteral(name, literal string) { o.set(name, hujson.Literal(literal)) }

func (o Object) set(name string, value hujson.ValueTrimmed) {
	old := o.find(name)
	if old == nil {
		o.add(name, value)
	} else {
		old.Value = value
	}
}

func (o Object) add(name string, value hujson.ValueTrimmed) {
	o.tree.Members = append(o.tree.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: o.lineStart(), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
	})
}

// Unset removes every member of this name.
func (o Object) Unset(name string) {
	o.remove(func(m hujson.ObjectMember) bool { return strings.EqualFold(nameOf(m), name) })
}

// Become makes an object of strings hold just these. It leaves alone the members
// that are right already.
func (o Object) Become(values map[string]string) {
	missing := maps.Clone(values)
	for i, m := range o.tree.Members {
		value, wanted := values[nameOf(m)]
		old, _ := m.Value.Value.(hujson.Literal)
		isRight := old.Kind() == '"' && old.String() == value || old.Kind() == 'n' && value == ""
		if wanted && !isRight {
			o.tree.Members[i].Value.Value = hujson.String(value)
		}
		delete(missing, nameOf(m))
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		o.add(name, hujson.String(values[name]))
	}
	o.remove(func(m hujson.ObjectMember) bool {
		_, wanted := values[nameOf(m)]
		return !wanted
	})
}

func (o Object) remove(unwanted func(hujson.ObjectMember) bool) {
	lineStart := o.lineStart()
	o.tree.Members = slices.DeleteFunc(o.tree.Members, unwanted)
	if len(o.tree.Members) > 0 {
		o.tree.Members[0].Name.BeforeExtra = lineStart
		// To hujson, space after the last value means a trailing comma.
		last := &o.tree.Members[len(o.tree.Members)-1].Value
		o.tree.AfterExtra, last.AfterExtra = slices.Concat(last.AfterExtra, o.tree.AfterExtra), nil
	}
}
