package follow

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/cmd/outlast/internal/cli/display"
)

func TestARemarkStartsItsOwnLineAndAddsNothingToTheOutput(t *testing.T) {
	play := func(out, remarks *strings.Builder) {
		l := newConsole(display.NewScreen(out, display.Auto), display.NewScreen(remarks, display.Auto)).plainLane()
		require.NoError(t, l.write([]byte("half")))
		l.remark(display.Plain.Text("remark"))
		require.NoError(t, l.write([]byte("way\x1b[")))
		l.close()
	}
	var out, remarks, both strings.Builder
	play(&out, &remarks)
	assert.Equal(t, "halfway\x1b[", out.String())
	assert.Equal(t, "remark\n", remarks.String())
	play(&both, &both)
	assert.Equal(t, "half\nremark\nway\x1b[", both.String())
}

func TestAnUnfinishedLineIsShownSoonAndNeverMixedWithAnother(t *testing.T) {
	var out strings.Builder
	screen := display.NewScreen(&out, display.Auto)
	c := newConsole(screen, screen)
	slow, other := c.labeledLane("slow"), c.labeledLane("b")

	require.NoError(t, slow.write([]byte("working...")))
	require.Eventually(t, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return out.String() == "slow │ working..."
	}, time.Minute, 10*time.Millisecond)
	require.NoError(t, other.write([]byte("one\ntwo\n")))
	require.NoError(t, slow.write([]byte("done")))
	slow.close()
	assert.Equal(t, "slow │ working...\nb    │ one\nb    │ two\nslow │ done\n", out.String())
}

func TestFitBanner(t *testing.T) {
	for _, c := range []struct {
		line string
		room int
		want string
	}{
		{"TASK [a] **********\n", 14, "TASK [a] *****\n"},
		{"TASK [a] **********\n", 5, "TASK [a] ***\n"},
		{"TASK [a] **********\n", 80, "TASK [a] **********\n"},
		{"TASK [a] **********\n", -7, "TASK [a] **********\n"},
		{"password=**********\n", 12, "password=**********\n"},
		{"a long line with no stars \n", 5, "a long line with no stars \n"},
	} {
		assert.Equal(t, c.want, string(fitBanner([]byte(c.line), c.room)))
	}
}
