package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
	"github.com/outlast-run/outlast/internal/survey"
	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// maxTypedLine is where Linux's terminals drop the rest of a line.
const maxTypedLine = 4095

var errNoAnswer = errors.New("the input ended before the last question, so nothing was launched")

// canAsk reports whether a person would see a question, and could answer it.
func (c *client) canAsk() bool {
	stdin := int(os.Stdin.Fd())
	if !c.remarks.Terminal || !term.IsTerminal(stdin) {
		return false
	}
	// To read would stop a command in the background.
	foreground, err := unix.IoctlGetInt(stdin, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || foreground == own
}

// surveyOf finds none where the launch is going to be refused, as that says better why.
func (c *client) surveyOf(ctx context.Context, request *outlastv1.LaunchJobRequest) survey.Survey {
	var found []*outlastv1.Definition
	for _, kind := range []outlastv1.DefinitionKind{outlastv1.DefinitionKind_job_template, outlastv1.DefinitionKind_workflow_template} {
		if cmp.Or(request.Kind, kind) != kind {
			continue
		}
		got, err := c.catalog.GetDefinition(ctx, &outlastv1.GetDefinitionRequest{Kind: kind, Name: request.Template, Organization: request.Organization})
		if err == nil {
			found = append(found, got.Definition)
		}
	}
	if len(found) != 1 {
		return survey.Survey{}
	}
	return survey.Of(found[0])
}

// askSurvey adds to a launch the answers that it lacks.
func (c *client) askSurvey(ctx context.Context, request *outlastv1.LaunchJobRequest) error {
	questions := c.surveyOf(ctx, request)
	given, err := vars.Parse(request.ExtraVars)
	open := slices.DeleteFunc(slices.Clone(questions.GetSpec()), func(q *outlastv1.SurveyQuestion) bool { return given.Has(q.Variable) })
	if err != nil || len(open) == 0 {
		return err
	}
	// Nobody should type answers for a launch that is bound to be refused.
	if wrong := questions.Wrong(given.Filter(func(name string) bool { return !questions.AsksPassword(name) }), nil); len(wrong) > 0 {
		return errors.New(survey.Describe(wrong, "\n"))
	}
	// An interrupt must not leave the terminal without its echo.
	stdin := int(os.Stdin.Fd())
	if state, err := term.GetState(stdin); err == nil {
		defer func() { _ = term.Restore(stdin, state) }()
	}
	answers, err := interruptibly(ctx, func() (vars.Set, error) {
		return interview{c.remarks, bufio.NewReader(os.Stdin)}.conduct(questions.Survey, open)
	})
	request.ExtraVars = given.Merge(answers).Text()
	return err
}

// interview asks questions on a terminal.
type interview struct {
	screen *display.Screen
	typed  *bufio.Reader
}

func (i interview) conduct(whole *outlastv1.Survey, open []*outlastv1.SurveyQuestion) (answers vars.Set, err error) {
	if whole.Name != "" {
		i.screen.Line(display.Bold.Text(whole.Name))
	}
	i.explain(whole.Description)
	for _, q := range open {
		answer, err := i.ask(q)
		if err != nil {
			return answers, err
		}
		answers = answers.Merge(answer)
	}
	return answers, nil
}

func (i interview) explain(text string) {
	for _, line := range survey.Lines(text) {
		i.screen.Line(display.Dim.Text("  " + line))
	}
}

// ask returns no variable for a question that is left to its default, or skipped.
func (i interview) ask(q *outlastv1.SurveyQuestion) (vars.Set, error) {
	_, hasDefault, _ := survey.Default(q)
	i.introduce(q)
	for {
		text, err := i.read(q, promptOf(q, hasDefault))
		if err != nil || text == "" && (hasDefault || !q.Required) {
			return vars.Set{}, err
		}
		answer, wrong := survey.Read(q, vars.Text(byNumbers(q, text)))
		switch tooLong := func(line string) bool { return len(line) >= maxTypedLine }; {
		case text == "":
			wrong = errors.New("is required; give " + survey.Wanted(q))
		case !utf8.ValidString(text):
			wrong = errors.New("is not UTF-8; type it again")
		case slices.ContainsFunc(strings.Split(text, "\n"), tooLong):
			wrong = errors.New("has a line that is too long for a terminal; give it with -e @FILE")
		case wrong == nil:
			return vars.One(q.Variable, answer), nil
		}
		i.screen.Line(display.Red.Textf("  That answer %v.", wrong))
	}
}

func (i interview) introduce(q *outlastv1.SurveyQuestion) {
	wanted := survey.Wanted(q)
	switch q.Type {
	case outlastv1.SurveyQuestion_multiplechoice:
		wanted = "one of these"
	case outlastv1.SurveyQuestion_multiselect:
		wanted = "any of these, with commas between them"
	case outlastv1.SurveyQuestion_textarea:
		wanted += "; end it with a line that has only a full stop"
	case outlastv1.SurveyQuestion_password:
		wanted += "; it is not shown"
	}
	i.screen.Line(display.Cyan.Text("? "), display.Bold.Text(cmp.Or(q.QuestionName, q.Variable)), display.Dim.Textf(" (%s)", wanted))
	i.explain(q.QuestionDescription)
	numbers := numbered(q)
	for n, choice := range q.Choices {
		label := "  - "
		if numbers {
			label = fmt.Sprintf("%3d. ", n+1)
		}
		i.screen.Line(display.Dim.Text(label), display.Plain.Text(choice))
	}
}

func promptOf(q *outlastv1.SurveyQuestion, hasDefault bool) string {
	switch shown := strings.Join(survey.Lines(q.GetDefault().GetValue()), ", "); {
	case hasDefault && shown != "":
		return fmt.Sprintf("  %s [%s]: ", q.Variable, shown)
	case !q.Required:
		return fmt.Sprintf("  %s (optional): ", q.Variable)
	}
	return fmt.Sprintf("  %s: ", q.Variable)
}

// numbered is false for choices that are numbers themselves, where 2 could mean two things.
func numbered(q *outlastv1.SurveyQuestion) bool {
	return survey.HasChoices(q) && !slices.ContainsFunc(q.Choices, func(choice string) bool {
		_, err := strconv.Atoi(choice)
		return err == nil
	})
}

// byNumbers spells out the choices that were typed as their numbers.
func byNumbers(q *outlastv1.SurveyQuestion, text string) string {
	if !survey.HasChoices(q) {
		return text
	}
	if text = strings.TrimSpace(text); !numbered(q) || slices.Contains(q.Choices, text) {
		return text
	}
	items := survey.Lines(strings.ReplaceAll(text, ",", "\n"))
	for at, item := range items {
		if n, err := strconv.Atoi(item); err == nil && n >= 1 && n <= len(q.Choices) {
			items[at] = q.Choices[n-1]
		}
	}
	return strings.Join(items, "\n")
}

func (i interview) read(q *outlastv1.SurveyQuestion, prompt string) (string, error) {
	_, _ = io.WriteString(i.screen, i.screen.Render(display.Plain.Text(prompt)))
	if q.Type == outlastv1.SurveyQuestion_password {
		typed, err := term.ReadPassword(int(os.Stdin.Fd()))
		i.screen.Line()
		return string(typed), err
	}
	var lines []string
	for {
		line, err := i.typed.ReadString('\n')
		if err != nil {
			i.screen.Line()
			return "", errNoAnswer
		}
		if line = strings.TrimSuffix(line, "\n"); q.Type != outlastv1.SurveyQuestion_textarea || line == "" && lines == nil {
			return line, nil
		} else if line == "." {
			return strings.Join(lines, "\n"), nil
		}
		lines = append(lines, line)
	}
}
