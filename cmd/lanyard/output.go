package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/lanyard-relay/lanyard/internal/cli"
)

// printJSON prints one line, with the fields that the JSON API would give.
func printJSON(m proto.Message) error {
	text, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(m)
	if err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout) // which takes out the random spaces that protojson puts in
	out.SetEscapeHTML(false)
	return out.Encode(json.RawMessage(text))
}

// report prints an answer for a script, or a line about it for a person.
func (a *api) report(answer proto.Message, format string, args ...any) error {
	if a.json {
		return printJSON(answer)
	}
	_, err := fmt.Println(cli.Printable(fmt.Sprintf(format, args...)))
	return err
}

// printList prints an answer for a script, or a table of its items for a person.
func printList[T any](a *api, answer proto.Message, items []T, headings string, row func(T) []any) error {
	if a.json {
		return printJSON(answer)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(headings, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cell(value))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func cell(value any) string {
	if t, ok := value.(*timestamppb.Timestamp); ok {
		return t.AsTime().Local().Format(time.DateTime)
	}
	return cmp.Or(cli.Printable(fmt.Sprint(value)), "-")
}

// word turns an enum's value such as PATH_UDP into "udp".
func word(value fmt.Stringer) string {
	name := value.String()
	return strings.ToLower(strings.TrimSuffix(name[strings.LastIndex(name, "_")+1:], "UNSPECIFIED"))
}

func count(n uint32, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return fmt.Sprint(n, " ", thing)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
