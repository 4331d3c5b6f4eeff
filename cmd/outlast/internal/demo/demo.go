// Package demo is `outlast demo`: a short tour on a throwaway Outlast.
package demo

import (
	"errors"

	"github.com/spf13/cobra"
)

// Command returns `outlast demo`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run a workflow on a throwaway Outlast",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("this build has no demo") },
	}
}
