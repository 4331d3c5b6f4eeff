package vars

import "regexp"

var slips = []struct {
	pattern       *regexp.Regexp
	cause, remedy string
}{
	// Text copied from a web page has these where it seems to have spaces.
	{regexp.MustCompile(`(?m)(^ *-?|:)\x{a0}`), "this line has a no-break space", "replace it with a plain space"},
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence", "remove it"},
	{regexp.MustCompile(`\A\s*/[/*]`), "this line is a comment, which JSON does not have", "remove it"},
}

// FindSlip looks, in text that is not valid YAML, for the usual causes that the library's words would not lead anyone to.
func FindSlip(text string) *SyntaxError {
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return &SyntaxError{Line: lineOf(text, at[1]), Cause: slip.cause, Remedy: slip.remedy}
		}
	}
	return nil
}
