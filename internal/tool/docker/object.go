package docker

import (
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// An object is a JSON object that keeps its layout through edits.
type object struct {
	*hujson.Object
	indent string // for a first member
}

func nameOf(m hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// find returns the value of the member that docker takes for a setting, or nil.
// That is the last of its name in any letter case.
func (o object) find(name string) *hujson.Value {
	for i, m := range slices.Backward(o.Members) {
		if strings.EqualFold(nameOf(m), name) {
			return &o.Members[i].Value
		}
	}
	return nil
}

// literal returns a member's JSON, unless it is absent, an object or an array.
func (o object) literal(name string) string {
	value := o.find(name)
	if value == nil {
		return ""
	}
	literal, _ := value.Value.(hujson.Literal)
	return string(literal)
}

// child returns the member of this name, if it is an object.
func (o object) child(name string) (object, bool) {
	value := o.find(name)
	if value == nil {
		return object{}, false
	}
	inner, ok := value.Value.(*hujson.Object)
	indent := strings.TrimLeft(string(o.lineStart()), "\r\n")
	return object{inner, indent + indent}, ok
}

// makeChild is child, but it adds the object, or puts one in place of a null.
func (o object) makeChild(name string) object {
	inner, ok := o.child(name)
	if !ok {
		o.set(name, &hujson.Object{AfterExtra: o.lineStart()})
		inner, _ = o.child(name)
	}
	return inner
}

// lineStart returns the space before a member, in the file's own style.
func (o object) lineStart() hujson.Extra {
	if len(o.Members) > 0 {
		return o.Members[0].Name.BeforeExtra
	}
	return hujson.Extra("\n" + o.indent)
}

func (o object) set(name string, value hujson.ValueTrimmed) {
	old := o.find(name)
	if old == nil {
		o.add(name, value)
	} else {
		old.Value = value
	}
}

func (o object) add(name string, value hujson.ValueTrimmed) {
	o.Members = append(o.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: o.lineStart(), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: value},
	})
}

func (o object) unset(name string) {
	o.remove(func(m hujson.ObjectMember) bool { return strings.EqualFold(nameOf(m), name) })
}

// become makes an object of strings hold just these. It leaves alone the members
// that are right already.
func (o object) become(values map[string]string) {
	missing := maps.Clone(values)
	for i, m := range o.Members {
		value, wanted := values[nameOf(m)]
		old, _ := m.Value.Value.(hujson.Literal)
		isRight := old.Kind() == '"' && old.String() == value || old.Kind() == 'n' && value == ""
		if wanted && !isRight {
			o.Members[i].Value.Value = hujson.String(value)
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

func (o object) remove(unwanted func(hujson.ObjectMember) bool) {
	o.Members = slices.DeleteFunc(o.Members, unwanted)
	if len(o.Members) > 0 {
		// To hujson, space after the last value means a trailing comma.
		last := &o.Members[len(o.Members)-1].Value
		o.AfterExtra, last.AfterExtra = slices.Concat(last.AfterExtra, o.AfterExtra), nil
	}
}
