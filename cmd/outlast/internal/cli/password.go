package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc/metadata"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func passwordCommand() *cobra.Command {
	return visiting(&cobra.Command{
		Use:   "password",
		Short: "Change your password",
		Long: `Change the password of the user whom you are logged in as. That ends all their tokens, and saves a new login.

It asks for the current password and a new one, or reads them from the first two lines of standard input.`,
		Example: "  outlast password",
	}, func(ctx context.Context, v visit, _ []string) error {
		if v.saved == nil {
			return fmt.Errorf("you are not logged in to %s: run `outlast login USER` first", v.target.URL())
		}
		asSaved := metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+v.saved.Token)
		// This finds out that the login has ended before anyone has typed for it.
		if _, err := v.accounts.ListTokens(asSaved, &outlastv1.ListTokensRequest{Account: v.saved.Account}); err != nil {
			return err
		}
		if v.target.CanBeOverheard() {
			v.remarks.Line(display.Yellow.Textf("%s has no TLS, so these passwords can be overheard.", v.target.URL()))
		}
		request, err := v.askPasswords(ctx)
		if err != nil {
			return err
		}
		response, err := v.accounts.ChangePassword(asSaved, request)
		if err != nil {
			return err
		}
		if err := v.target.SaveLogin(response.Token.GetAccount(), response.Secret); err != nil {
			return fmt.Errorf("the password has changed, but the new login was not saved: %w", err)
		}
		if v.format == asJSON {
			return v.printJSON(response)
		}
		v.out.Line(display.Plain.Textf("Changed the password of %s, and ended their other logins and tokens.", response.Token.GetAccount()))
		return nil
	})
}

func (v visit) askPasswords(ctx context.Context) (*outlastv1.ChangePasswordRequest, error) {
	ask := func() (*outlastv1.ChangePasswordRequest, error) { return readPasswords(v.in) }
	if keyboard, ok := v.in.(*os.File); ok && term.IsTerminal(int(keyboard.Fd())) {
		before, err := term.MakeRaw(int(keyboard.Fd()))
		if err != nil {
			return nil, err
		}
		defer func() { _ = term.Restore(int(keyboard.Fd()), before) }()
		ask = func() (*outlastv1.ChangePasswordRequest, error) { return promptForPasswords(keyboard, v.remarks) }
	}
	return interruptibly(ctx, ask)
}

func readPasswords(in io.Reader) (*outlastv1.ChangePasswordRequest, error) {
	var given [2]string
	lines := bufio.NewScanner(io.LimitReader(in, maxTypedBytes))
	for i := range given {
		if !lines.Scan() || !utf8.Valid(lines.Bytes()) {
			return nil, errors.Join(lines.Err(), errors.New("standard input needs two lines of UTF-8: the current password, and the new one"))
		}
		given[i] = lines.Text()
	}
	return &outlastv1.ChangePasswordRequest{CurrentPassword: given[0], NewPassword: given[1]}, nil
}

func promptForPasswords(keyboard io.Reader, screen io.Writer) (_ *outlastv1.ChangePasswordRequest, err error) {
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, screen}, "")
	var given [3]string
	for i, prompt := range []string{"Current password: ", "New password: ", "The same again: "} {
		if given[i], err = terminal.ReadPassword(prompt); errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D.
			fmt.Fprint(screen, "\r\n")
			return nil, errInterrupted
		} else if err != nil {
			return nil, err
		}
	}
	if given[1] != given[2] {
		return nil, errors.New("the two new passwords differ, so nothing has changed: try again")
	}
	return &outlastv1.ChangePasswordRequest{CurrentPassword: given[0], NewPassword: given[1]}, nil
}
