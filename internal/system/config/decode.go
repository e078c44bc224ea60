package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"chela/internal/system/spelling"
)

// DecodeYAML fills the struct that into points to, by its yaml tags. What the
// text leaves out keeps its value, and lists grow. An unknown key, a value of the
// wrong kind, a negative number or a failed UnmarshalText is an *Error.
func DecodeYAML(path, text string, into any) error {
	root, err := parseYAML(path, text)
	if err != nil {
		return err
	}
	d := decoder{path: path, literal: true}
	return d.decode(root, reflect.ValueOf(into).Elem(), "")
}

// LineOf finds a dotted key such as terminal.ask.0 in YAML text; 0 means that it is not there.
func LineOf(text, key string) int {
	n, err := parseYAML("", text)
	if err != nil {
		return 0
	}
	line := 0
	for part := range strings.SplitSeq(key, ".") {
		if e := n.find(part); e != nil {
			n, line = e.value, e.line
		} else if i, err := strconv.Atoi(part); err == nil && i >= 0 && i < len(n.items) {
			n, line = n.items[i], n.items[i].line
		} else {
			return 0
		}
	}
	return line
}

type decoder struct {
	path    string
	layer   Layer
	env     Env
	literal bool
	origins map[string]Origin
}

func (d *decoder) fail(line int, key, format string, args ...any) error {
	if key != "" {
		key += ": "
	}
	return &Error{d.path, line, key + fmt.Sprintf(format, args...)}
}

func join(key, part string) string {
	if key == "" {
		return part
	}
	return key + "." + part
}

func (d *decoder) decode(n *node, v reflect.Value, key string) error {
	if n.kind == null {
		return nil
	}
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		return d.decode(n, v.Elem(), key)
	}
	if d.origins != nil {
		d.origins[key] = Origin{Layer: d.layer, Path: d.path, Line: n.line}
	}
	if _, textual := v.Addr().Interface().(encoding.TextUnmarshaler); textual {
		return d.decodeScalar(n, v, key)
	}
	switch v.Kind() {
	case reflect.Slice:
		return d.decodeList(n, v, key)
	case reflect.Struct, reflect.Map:
		if n.kind != mapping {
			return d.fail(n.line, key, "expected key: value pairs, with a space after each colon")
		}
		if v.Kind() == reflect.Map {
			return d.decodeMap(n, v, key)
		}
		return d.decodeStruct(n, v, key)
	}
	return d.decodeScalar(n, v, key)
}

func (d *decoder) decodeList(n *node, v reflect.Value, key string) error {
	items := n.items
	if n.kind != list {
		items = []*node{n}
	}
	if v.Type() == reflect.TypeFor[CommandLine]() {
		v.SetZero()
	}
	for _, item := range items {
		i := v.Len()
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		if err := d.decode(item, v.Index(i), join(key, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) decodeMap(n *node, v reflect.Value, key string) error {
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, e := range n.entries {
		name, value := reflect.ValueOf(e.key).Convert(v.Type().Key()), reflect.New(v.Type().Elem()).Elem()
		if old := v.MapIndex(name); old.IsValid() {
			value.Set(old)
		}
		if err := d.decode(e.value, value, join(key, e.key)); err != nil {
			return err
		}
		v.SetMapIndex(name, value)
	}
	return nil
}

// fieldNames has a struct's yaml names by field number, with "" for a field that is no setting.
func fieldNames(t reflect.Type) []string {
	names := make([]string, t.NumField())
	for i := range names {
		field := t.Field(i)
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "-" && field.IsExported() {
			names[i] = cmp.Or(name, strings.ToLower(field.Name))
		}
	}
	return names
}

func (d *decoder) decodeStruct(n *node, v reflect.Value, key string) error {
	names := fieldNames(v.Type())
	seen := make([]bool, len(names))
	for _, e := range n.entries {
		i := slices.IndexFunc(names, func(name string) bool { return name != "" && sameKey(name, e.key) })
		if i < 0 {
			return d.fail(e.line, key, "unknown setting %q; %s", e.key, hintKey(e.key, v.Type()))
		}
		if seen[i] {
			return d.fail(e.line, key, "%q is set twice; join the two", names[i])
		}
		seen[i] = true
		if err := d.decode(e.value, v.Field(i), join(key, names[i])); err != nil {
			return err
		}
	}
	return nil
}

// hintKey also knows a key that lacks its indentation.
func hintKey(word string, t reflect.Type) string {
	names := slices.DeleteFunc(fieldNames(t), func(name string) bool { return name == "" })
	var parents []string
	for _, key := range keysOf(t, "") {
		if dot := strings.LastIndexByte(key, '.'); dot > 0 && (sameKey(key[dot+1:], word) || key == word) {
			parents = append(parents, key[:dot])
		}
	}
	if len(parents) > 0 {
		return "it belongs, indented, under " + strings.Join(parents, " or ")
	}
	return spelling.Hint(word, names)
}

func (d *decoder) decodeScalar(n *node, v reflect.Value, key string) error {
	if n.kind != scalar {
		return d.fail(n.line, key, "expected one value; put quotes around text that holds any of : { } [ ]")
	}
	text := n.text
	if !d.literal {
		var err error
		text, err = Expand(text, d.env)
		if unset, ok := errors.AsType[*UnsetError](err); ok {
			// A provider that is not in use may well lack its key.
			if v.Kind() != reflect.String {
				return d.fail(n.line, key, "%v", err)
			}
			d.origins[key] = Origin{d.layer, d.path, n.line, unset.Name}
		}
	}
	if err := setScalar(v, text); err != nil {
		return d.fail(n.line, key, "%v", err)
	}
	return nil
}

func setScalar(v reflect.Value, text string) error {
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *time.Duration:
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || duration < 0 {
			return fmt.Errorf("%q is not a duration such as 90s, 15m or 24h", text)
		}
		*target = duration
		return nil
	}
	digits := strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		i := slices.Index([]string{"true", "yes", "on", "false", "no", "off"}, strings.ToLower(strings.TrimSpace(text)))
		if i < 0 {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		v.SetBool(i < 3)
	case v.CanInt():
		number, err := strconv.ParseInt(digits, 10, v.Type().Bits())
		if err != nil || number < 0 {
			return fmt.Errorf("%q is not a whole number from 0 up, in plain digits", text)
		}
		v.SetInt(number)
	case v.CanFloat():
		number, err := strconv.ParseFloat(digits, 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf("%q is not a number from 0 up, such as 2.5", text)
		}
		v.SetFloat(number)
	default:
		return fmt.Errorf("a %s cannot be set from YAML", v.Type())
	}
	return nil
}
