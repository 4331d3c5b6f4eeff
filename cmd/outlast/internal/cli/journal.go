package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func journalCommand() *cobra.Command {
	dump := &cobra.Command{
		Use:   "dump",
		Short: "Print the journal's transactions, oldest first",
		Long: `Print every transaction that the journal still keeps, oldest first: who wrote it, which versions
of records it expected, and what it wrote. With -o json, each is one JSON object.`,
		Example: `  outlast journal dump | less
  outlast journal dump --record job/42
  outlast journal dump --record node`,
	}
	record := dump.Flags().String("record", "", "only those that change the record with this `KEY`, or any record of this kind")
	journal := parent(&cobra.Command{
		Use:     "journal",
		Short:   "Read the journal, which holds every change of state",
		Example: "  outlast journal dump --record job/42",
	})
	journal.AddCommand(remote(dump, func(ctx context.Context, c *client, _ []string) error {
		return c.dumpJournal(ctx, *record)
	}, asText, asJSON))
	return journal
}

func (c *client) dumpJournal(ctx context.Context, record string) error {
	stream, err := c.journal.DumpJournal(ctx, &outlastv1.DumpJournalRequest{Record: record})
	if err != nil {
		return err
	}
	for seen := 0; c.out.Err() == nil; seen++ {
		transaction, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			if seen == 0 && record != "" {
				c.remarks.Line(display.Plain.Textf("Nothing kept changes %q. Give a key such as job/42, or a kind such as node.", record))
			}
			return nil
		case err != nil:
			return err
		case c.format == asJSON:
			if err := c.printJSON(transaction); err != nil {
				return err
			}
		default:
			printTransaction(c.out, transaction)
		}
	}
	return c.out.Err()
}

func printTransaction(out *display.Screen, transaction *outlastv1.DumpJournalResponse) {
	var verdict display.Span
	if !transaction.Applied {
		verdict = display.Yellow.Text("  not applied: an expectation did not hold")
	}
	out.Line(display.Bold.Text(transaction.Position), display.Dim.Text(transaction.Time.AsTime().Local().Format("  2006-01-02 15:04:05.000  ")),
		display.Cyan.Text(transaction.Author), verdict)
	if len(transaction.Expects) > 0 {
		expectations := make([]string, len(transaction.Expects))
		for i, expected := range transaction.Expects {
			expectations[i] = expected.Key + "@" + cmp.Or(expected.Version, "absent")
		}
		out.Line(display.Dim.Text("  expects  " + strings.Join(expectations, ", ")))
	}
	for _, write := range transaction.Writes {
		if write.Deleted {
			out.Line(display.Red.Text("  deletes  "), display.Plain.Text(write.Key))
			continue
		}
		out.Line(display.Green.Text("  writes   "), display.Plain.Text(write.Key))
		out.Table(recordTable(write.Value))
	}
	out.Line()
}

// recordTable gives a row to each field that is set, and to each entry of a list of objects.
func recordTable(record string) display.Table {
	table := display.Table{Indent: len("  writes   ")}
	fields, isObject := parseObject(record)
	if !isObject {
		if record != "" {
			table.Add(display.Plain.Text(record))
		}
		return table
	}
	for key, value := range fields.ForEach {
		if slices.Contains([]string{`""`, "0", "false", "[]"}, value.Raw) {
			continue
		}
		entries := []gjson.Result{value}
		if strings.HasPrefix(value.Raw, "[{") {
			entries = value.Array()
		}
		name := display.Dim.Text(key.Str)
		for _, entry := range entries {
			table.Add(name, display.Plain.Text(entry.Raw))
			name = display.Span{}
		}
	}
	return table
}
