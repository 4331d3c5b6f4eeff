package credential

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const maxInput = 256 << 10

// tidied returns the text that a field takes an input for: "" is none, and a boolean is true or false. It changes
// nothing in its own result. No error quotes the input.
func tidied(field *outlastv1.CredentialField, text string) (string, error) {
	if !field.GetMultiline() {
		// A file or a command's output ends in a line break, which is no part of a password.
		text = strings.TrimRight(text, "\r\n")
	}
	switch word := strings.TrimSpace(text); {
	case text == "":
		return "", nil
	case len(text) > maxInput:
		return "", errors.New("is past the limit of 256 KiB; keep large files in a project, encrypted with ansible-vault")
	case strings.ContainsRune(text, 0):
		return "", errors.New("holds a NUL character; give binary data in base64, and use b64decode in the injector")
	case field.GetType() == outlastv1.CredentialField_boolean:
		return tidyBoolean(word)
	case field.GetFormat() == outlastv1.CredentialField_ssh_private_key:
		return tidyKey(text)
	case field.GetFormat() == outlastv1.CredentialField_url:
		return word, checkURL(word)
	case len(field.GetChoices()) > 0 && !slices.Contains(field.Choices, text):
		return tidyChoice(field.Choices, word)
	}
	return text, nil
}

func tidyBoolean(word string) (string, error) {
	for i, spelling := range []string{"true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "1", "0"} {
		if strings.EqualFold(word, spelling) {
			return strconv.FormatBool(i%2 == 0), nil
		}
	}
	return "", errors.New("is neither true nor false; write one of those")
}

// tidyChoice takes another letter case, where that can mean only one choice.
func tidyChoice(choices []string, word string) (string, error) {
	meant := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool { return !strings.EqualFold(choice, word) })
	if len(meant) != 1 {
		return "", fmt.Errorf("is not among the choices; give one of %.400s", strings.Join(choices, ", "))
	}
	return meant[0], nil
}

func checkURL(text string) error {
	switch parsed, err := url.Parse(text); {
	case err != nil || parsed.Scheme == "" || parsed.Hostname() == "":
		return errors.New("is not a URL; give one such as https://host.example.com")
	case parsed.User != nil:
		return errors.New("has a user or a password in it; take those out, and give them in a secret input")
	}
	return nil
}
