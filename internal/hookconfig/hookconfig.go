// Package hookconfig reads and edits the hook's Config.yml, by the rules of docs/config.md.
package hookconfig

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lanyard-relay/lanyard/api/invite"
)

// Relay is the section that says which network to join.
const Relay = "NetworkRelay"

// ansiBase is where the bytes of a file in an ANSI code page are kept while it is parsed. Which page it is cannot be
// known here, so they are put back as they were. They are letters there, which YAML neither refuses nor escapes.
const ansiBase = 0x4E00

// File is a parsed Config.yml.
type File struct {
	documents []*yaml.Node
	ansi      bool
}

// Parse takes any of the encodings that the hook does.
func Parse(text []byte) (*File, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // or each comment would gain an empty line
	f := &File{ansi: !utf8.Valid(text)}
	if f.ansi {
		text = fromANSI(text)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return nil, err
		} else if !asMapping(document.Content[0]) {
			return nil, errors.New("it is not a list of sections such as NetworkRelay")
		}
		f.documents = append(f.documents, document)
	}
}

func fromANSI(text []byte) (wide []byte) {
	for _, b := range text {
		if b < utf8.RuneSelf {
			wide = append(wide, b)
		} else {
			wide = utf8.AppendRune(wide, ansiBase+rune(b))
		}
	}
	return wide
}

func toANSI(wide []byte) (text []byte) {
	for _, r := range string(wide) {
		text = append(text, byte(r))
	}
	return text
}

// asMapping makes a mapping of a node that is empty, and reports whether the node is one.
func asMapping(node *yaml.Node) bool {
	if node.Kind == yaml.ScalarNode && node.Tag == "!!null" {
		node.Kind, node.Tag, node.Value = yaml.MappingNode, "", ""
	}
	return node.Kind == yaml.MappingNode
}

// values returns those of a key, in the order of the file.
func values(key string, mappings ...*yaml.Node) (found []*yaml.Node) {
	for _, mapping := range mappings {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if strings.EqualFold(pair[0].Value, key) {
				found = append(found, pair[1])
			}
		}
	}
	return found
}

func (f *File) sections(name string) (found []*yaml.Node) {
	for _, document := range f.documents {
		found = append(found, values(name, document.Content[0])...)
	}
	return slices.DeleteFunc(found, func(node *yaml.Node) bool { return !asMapping(node) })
}

// Get returns the value that counts, or the empty string. In an ANSI file, only ASCII comes out right.
func (f *File) Get(section, key string) (value string) {
	for _, node := range values(key, f.sections(section)...) {
		if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
			value = node.Value
		}
	}
	return value
}

// On reports whether a switch is on.
func (f *File) On(section, key string) bool {
	return slices.Contains([]string{"true", "yes", "y", "on", "1"}, strings.ToLower(f.Get(section, key)))
}

func (f *File) set(key, tag, value string) {
	if len(f.documents) == 0 {
		f.documents = append(f.documents, &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}})
	}
	if len(f.sections(Relay)) == 0 {
		add(f.documents[0].Content[0], Relay, yaml.MappingNode)
	}
	sections := f.sections(Relay)
	nodes := values(key, sections...)
	if len(nodes) == 0 && value != "" {
		nodes = append(nodes, add(sections[len(sections)-1], key, yaml.ScalarNode))
	}
	if value == "" {
		tag = "!!null"
	}
	for _, node := range nodes {
		*node = yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value, Anchor: node.Anchor, LineComment: node.LineComment}
	}
}

func add(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	value := &yaml.Node{Kind: kind}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

// WithInvite returns a config that joins by the invite, and keeps the other keys and the comments of the given one.
func WithInvite(text []byte, i invite.Invite) ([]byte, error) {
	f, err := Parse(text)
	if err != nil {
		return nil, err
	}
	f.set("Enabled", "!!bool", "true")
	f.set("Server", "!!str", i.Server)
	f.set("Port", "", "")
	f.set("Fingerprint", "!!str", i.Fingerprint)
	f.set("Ticket", "!!str", i.Ticket)

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, document := range f.documents {
		err = errors.Join(err, encoder.Encode(document))
	}
	if err = errors.Join(err, encoder.Close()); f.ansi {
		return toANSI(out.Bytes()), err
	}
	return out.Bytes(), err
}
