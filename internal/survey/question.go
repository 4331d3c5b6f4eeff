package survey

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/outlast-run/outlast/internal/vars"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// shownChoices is how many a message names.
const shownChoices = 10

var leadingZero = regexp.MustCompile(`^\s*[-+]?0[0-9]`)

// HasChoices reports whether a question is answered from its choices.
func HasChoices(q *outlastv1.SurveyQuestion) bool {
	return q.Type == outlastv1.SurveyQuestion_multiplechoice || q.Type == outlastv1.SurveyQuestion_multiselect
}

// IsNumeric reports whether a question is answered with a number.
func IsNumeric(q *outlastv1.SurveyQuestion) bool {
	return q.Type == outlastv1.SurveyQuestion_integer || q.Type == outlastv1.SurveyQuestion_float
}

// Read checks an answer, and returns it in its question's type. Only text changes its type, as that is all that
// KEY=VALUE and a terminal can give. The error follows the variable's name.
func Read(q *outlastv1.SurveyQuestion, given vars.Value) (answer vars.Value, err error) {
	switch {
	case IsNumeric(q):
		answer, err = readNumber(q, given)
	case q.Type == outlastv1.SurveyQuestion_multiselect:
		answer, err = readSelection(q, given)
	case q.Type == outlastv1.SurveyQuestion_multiplechoice:
		answer, err = given, checkChoice(given, func(text string) bool { return slices.Contains(q.Choices, text) })
	default:
		answer, err = given, checkText(q, given)
	}
	if err != nil {
		return answer, fmt.Errorf("%w; give %s", err, Wanted(q))
	}
	return answer, nil
}

func notText(given vars.Value) error {
	return fmt.Errorf("is %s, and not text in quotes", given.Nature())
}

func checkText(q *outlastv1.SurveyQuestion, given vars.Value) error {
	text, isText := given.AsText()
	if !isText {
		return notText(given)
	}
	return checkBounds(q, big.NewFloat(float64(utf8.RuneCountInString(text))), "is too short", "is too long")
}

func readNumber(q *outlastv1.SurveyQuestion, given vars.Value) (vars.Value, error) {
	if text, isText := given.AsText(); isText {
		parsed, isNumber := vars.ParseNumber(text)
		if leadingZero.MatchString(text) {
			return given, errors.New("has a leading zero, which could mean octal")
		} else if !isNumber {
			return given, errors.New("is not a number")
		}
		given = parsed
	}
	number, isInteger := given.AsNumber()
	if number == nil || !isInteger && q.Type == outlastv1.SurveyQuestion_integer {
		return given, errors.New("is " + given.Nature())
	}
	return given, checkBounds(q, number, "is too small", "is too large")
}

func checkBounds(q *outlastv1.SurveyQuestion, measure *big.Float, below, above string) error {
	switch {
	case q.Min != nil && measure.Cmp(big.NewFloat(*q.Min)) < 0:
		return errors.New(below)
	case q.Max != nil && measure.Cmp(big.NewFloat(*q.Max)) > 0:
		return errors.New(above)
	}
	return nil
}

func checkChoice(given vars.Value, isChoice func(string) bool) error {
	text, isText := given.AsText()
	switch {
	case !isText:
		return notText(given)
	case !isChoice(text):
		return errors.New("is not among the choices")
	}
	return nil
}

func readSelection(q *outlastv1.SurveyQuestion, given vars.Value) (vars.Value, error) {
	choices := make(map[string]bool, len(q.Choices))
	for _, choice := range q.Choices {
		choices[choice] = true
	}
	isChoice := func(text string) bool { return choices[text] }
	if text, isText := given.AsText(); isText {
		given = vars.Texts(splitSelection(text, isChoice))
	}
	items, isList := given.AsList()
	if !isList {
		return given, errors.New("is " + given.Nature())
	}
	if len(items) > len(q.Choices) {
		return given, errors.New("has more items than there are choices")
	}
	for _, item := range items {
		if err := checkChoice(item, isChoice); err != nil {
			return given, fmt.Errorf("has an item that %w", err)
		}
	}
	return given, nil
}

// splitSelection cuts at commas only within a line that is no choice as a whole.
func splitSelection(text string, isChoice func(string) bool) (items []string) {
	for _, line := range Lines(text) {
		if isChoice(line) {
			items = append(items, line)
		} else {
			items = append(items, Lines(strings.ReplaceAll(line, ",", "\n"))...)
		}
	}
	return items
}

// Lines returns those of a text that are not blank, without the space around them.
func Lines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// Default returns what stands for an answer that is not given, if anything does. That of a password is Sealed. The error
// is for one that would be a wrong answer.
func Default(q *outlastv1.SurveyQuestion) (value vars.Value, has bool, err error) {
	text := q.GetDefault().GetValue()
	switch isPassword := q.Type == outlastv1.SurveyQuestion_password; {
	case q.Default == nil:
		return value, false, nil
	case isPassword && (q.Default.Sealed != nil || IsSealed(vars.Text(text))):
		return Sealed, true, nil
	case q.Type == outlastv1.SurveyQuestion_integer:
		text = strings.TrimSuffix(strings.TrimSpace(text), ".0") // as some programs write a whole number
	case IsNumeric(q) || HasChoices(q):
		text = strings.TrimSpace(text)
	}
	value, err = Read(q, vars.Text(text))
	if text == "" { // AWX writes this for no default, and passes it on where it would do for an answer.
		return value, err == nil && !q.Required && !HasChoices(q), nil
	}
	return value, err == nil, err
}

// Wanted says what a question takes, as in "a whole number from 1 to 10".
func Wanted(q *outlastv1.SurveyQuestion) string {
	switch q.Type {
	case outlastv1.SurveyQuestion_integer:
		return "a whole number" + describeBounds(q.Min, q.Max, "from")
	case outlastv1.SurveyQuestion_float:
		return "a number" + describeBounds(q.Min, q.Max, "from")
	case outlastv1.SurveyQuestion_multiplechoice:
		return "one of " + describeChoices(q.Choices)
	case outlastv1.SurveyQuestion_multiselect:
		return "any of " + describeChoices(q.Choices)
	}
	least := q.Min
	if q.GetMin() <= 0 {
		least = nil
	}
	switch bounds := describeBounds(least, q.Max, "of"); {
	case bounds == "":
		return "text"
	case strings.HasSuffix(bounds, " 1"):
		return "text" + bounds + " character"
	default:
		return "text" + bounds + " characters"
	}
}

func describeBounds(least, most *float64, between string) string {
	digits := func(bound *float64) string { return strconv.FormatFloat(*bound, 'f', -1, 64) }
	switch {
	case least != nil && most != nil:
		return fmt.Sprintf(" %s %s to %s", between, digits(least), digits(most))
	case least != nil:
		return " of at least " + digits(least)
	case most != nil:
		return " of at most " + digits(most)
	}
	return ""
}

func describeChoices(choices []string) string {
	var shown []string
	for _, choice := range choices[:min(len(choices), shownChoices)] {
		shown = append(shown, fmt.Sprintf("%.40q", choice))
	}
	if more := len(choices) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}
