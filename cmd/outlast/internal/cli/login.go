package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/cmd/outlast/internal/connect"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxTypedBytes is more than a name, a password or a pasted URL has.
const maxTypedBytes = 8 << 10

// A visit is a client that calls without a token.
type visit struct {
	*client
	in     io.Reader
	target connect.Target
	// saved is the login that there was before, or nil.
	saved *connect.Login
}

// visiting is remote for the commands that begin and end a login.
func visiting(cmd *cobra.Command, run func(context.Context, visit, []string) error) *cobra.Command {
	var server connect.Flags
	flags := cmd.Flags()
	server.RegisterServer(flags)
	flags.StringVar(&server.Data, "data", "", "find the server in the data folder `DIR` of an \"outlast up\"")
	shown := registerLooks(flags, asText, asJSON)
	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, saved, err := server.ForLogin()
		if err != nil {
			return err
		}
		return withClient(cmd, target, shown, func(c *client) error {
			return run(cmd.Context(), visit{c, cmd.InOrStdin(), target, saved}, args)
		})
	}
	return cmd
}

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [USER]",
		Short: "Log in, with a password or through OIDC",
		Long: `Log in, and save the login for later commands to the same server.

With USER, it asks for the password, or reads it from the first line of standard input. Without, it logs in
through the server's OIDC provider, if there is one.`,
		Example: `  outlast login --server https://outlast.example.com     # through OIDC
  outlast login operator
  outlast login operator < password.txt`,
	}
	var browser browserLogin
	cmd.Flags().Uint16Var(&browser.port, "callback-port", 0, "the `PORT` on 127.0.0.1 to which the OIDC provider sends the browser (default: a free one)")
	cmd.Flags().BoolVar(&browser.printOnly, "no-browser", false, "only print the URL at which to log in")
	return visiting(cmd, func(ctx context.Context, v visit, args []string) error {
		// This also finds out that the server is not there before anyone has typed for it.
		ways, err := v.accounts.BeginLogin(ctx, &outlastv1.BeginLoginRequest{})
		if err != nil {
			return err
		}
		if v.target.CanBeOverheard() {
			v.remarks.Line(display.Yellow.Textf("%s has no TLS, so this login can be overheard.", v.target.URL()))
		}
		var request *outlastv1.LoginRequest
		if len(args) == 0 && ways.Oidc {
			request, err = browser.fetchCode(ctx, v)
		} else {
			request, err = v.askPassword(ctx, args)
		}
		if err != nil {
			return err
		}
		return v.logIn(ctx, request)
	})
}

func (v visit) logIn(ctx context.Context, request *outlastv1.LoginRequest) error {
	response, err := v.accounts.Login(ctx, request)
	if err != nil {
		return err
	}
	if err := v.target.SaveLogin(response.Token.GetAccount(), response.Secret); err != nil {
		_ = v.revoke(ctx, response.Secret) // Nobody has it, and it expires anyway.
		return err
	}
	if v.saved != nil {
		_ = v.revoke(ctx, v.saved.Token) // Likewise.
	}
	if v.format == asJSON {
		return v.printJSON(response)
	}
	v.out.Line(display.Plain.Textf("Logged in to %s as %s, until %s.", v.target.URL(), response.Token.GetAccount(), display.Date(response.Token.GetExpires())))
	if os.Getenv("OUTLAST_TOKEN")+os.Getenv("OUTLAST_TOKEN_FILE") != "" {
		v.remarks.Line(display.Yellow.Text("Commands use OUTLAST_TOKEN or OUTLAST_TOKEN_FILE before a login. To use this one, unset that."))
	}
	if !v.target.IsDefault() {
		v.remarks.Line(display.Dim.Textf("To have commands go there: export OUTLAST_SERVER=%s", v.target.URL()))
	}
	return nil
}

// revoke takes a token that has already ended for done.
func (v visit) revoke(ctx context.Context, token string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	_, err := v.accounts.Logout(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token), &outlastv1.LogoutRequest{})
	if status.Code(err) == codes.Unauthenticated {
		return nil
	}
	return err
}

func (v visit) askPassword(ctx context.Context, args []string) (*outlastv1.LoginRequest, error) {
	request := &outlastv1.LoginRequest{}
	if len(args) > 0 {
		request.Username = args[0]
	}
	ask := func() error { return readPassword(v.in, request) }
	if keyboard, ok := v.in.(*os.File); ok && term.IsTerminal(int(keyboard.Fd())) {
		// Echo goes off before the prompt shows, and comes back however this ends.
		before, err := term.MakeRaw(int(keyboard.Fd()))
		if err != nil {
			return nil, err
		}
		defer func() { _ = term.Restore(int(keyboard.Fd()), before) }()
		ask = func() error { return promptForPassword(keyboard, v.remarks, request) }
	}
	if _, err := interruptibly(ctx, func() (struct{}, error) { return struct{}{}, ask() }); err != nil {
		return nil, err
	}
	if request.Password == "" {
		return nil, errors.New("the password is empty: type it, or give it as the first line of standard input")
	}
	return request, nil
}

func readPassword(in io.Reader, request *outlastv1.LoginRequest) error {
	if request.Username == "" {
		return errors.New("USER is missing, and the server has no OIDC provider: write `outlast login USER`")
	}
	line, err := bufio.NewReader(io.LimitReader(in, maxTypedBytes)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read the password: %w", err)
	}
	if request.Password = strings.TrimRight(line, "\r\n"); !utf8.ValidString(request.Password) {
		return errors.New("the password is not UTF-8: save its file as that")
	}
	return nil
}

func promptForPassword(keyboard io.Reader, screen io.Writer, request *outlastv1.LoginRequest) (err error) {
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keyboard, screen}, "User: ")
	for request.Username == "" && err == nil {
		request.Username, err = terminal.ReadLine()
	}
	if err == nil {
		request.Password, err = terminal.ReadPassword("Password: ")
	}
	if errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D.
		fmt.Fprint(screen, "\r\n")
		return errInterrupted
	}
	return err
}

func logoutCommand() *cobra.Command {
	return visiting(&cobra.Command{
		Use: "logout", Short: "End the saved login, and forget it", Example: "  outlast logout",
	}, func(ctx context.Context, v visit, _ []string) error {
		if err := v.target.ForgetLogin(); err != nil {
			return err
		}
		said := display.Plain.Textf("You are not logged in to %s.", v.target.URL())
		if v.saved != nil {
			if err := v.revoke(ctx, v.saved.Token); err != nil {
				return fmt.Errorf("the login is forgotten here, but the server was not told, and takes it until it expires or `outlast token revoke` ends it\n%s",
					v.target.Explain(err).Error())
			}
			said = display.Plain.Textf("Logged out of %s.", v.target.URL())
		}
		if v.format == asJSON {
			return v.printJSON(&outlastv1.LogoutResponse{})
		}
		v.out.Line(said)
		return nil
	})
}
