package test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/job"
)

// rowsInView is an expression for the rows of output that are on the screen.
const rowsInView = `[...document.querySelectorAll(".row")].filter((row) => {
	const [own, frame] = [row, document.querySelector(".output")].map((e) => e.getBoundingClientRect());
	return own.bottom > frame.top && own.top < frame.bottom;
})`

func (b *browser) seesLine(number int, text string) {
	b.t.Helper()
	b.until(rowsInView + script(`.some((row) => row.firstChild.dataset.line == %s && row.textContent.includes(%s))`, number, text))
}

func TestConsoleShowsAMillionLines(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: flood, command: [sh, -c, 'seq -f "Line %.0f." 1000000; ` + gate("more") + `; seq -f "more %.0f" 500; ` + gate("end") + `']}`)
	id := o.launch("flood")
	b := o.openConsole()

	b.open(o.page("jobs/%d?line=765432", id))
	b.sees(".size", "1,000,000 lines")
	b.seesLine(765432, "Line 765432.")
	assert.Equal(t, []string{"Line 765432."}, b.texts(".row.chosen"))
	assert.Less(t, len(b.texts(".row")), 400)

	// Over several exchanges of the rows, each way, the text moves by just what was scrolled.
	assert.Empty(t, evaluate[[]string](b, `(async () => {
		const [output, slips] = [document.querySelector(".output"), []];
		const frame = () => new Promise(requestAnimationFrame);
		for (const distance of [...Array(25).fill(300), ...Array(50).fill(-300)]) {
			const row = `+rowsInView+`.at(distance > 0 ? -1 : 0);
			const before = row.getBoundingClientRect().top;
			output.scrollTop += distance;
			await frame(), await frame();
			const moved = before - row.getBoundingClientRect().top;
			if (Math.abs(moved - distance) > 1) slips.push(row.textContent + " moved by " + moved);
		}
		return slips;
	})()`))

	// As when the scroll bar is dragged.
	evaluate[float64](b, `document.querySelector(".output").scrollTop = document.querySelector(".output").scrollHeight / 4`)
	b.until(`Math.abs(` + rowsInView + `[0].firstChild.dataset.line - 250000) < 1000`)
	b.click(".row a", "Line "+evaluate[string](b, rowsInView+`[5].firstChild.dataset.line`))
	b.until(`location.hash.endsWith("?line=" + document.querySelector(".chosen a").dataset.line)`)
	evaluate[bool](b, `document.querySelector(".output").focus(), true`)
	b.press("Home")
	b.seesLine(1, "Line 1.")

	// A reader is left where they are as more arrives, until they ask to follow.
	o.open("more")
	b.sees(".size", "1,000,500 lines")
	b.seesLine(1, "Line 1.")
	b.click("button", "Follow")
	b.seesLine(1000500, "more 500")

	b.fill("find", "99999.")
	b.until(`document.querySelector(".found").textContent === "10 lines"`)
	b.press("Enter")
	b.seesLine(99999, "Line 99999.")
	b.press("Enter")
	b.sees(".found", "2 of 10 lines")
	b.seesLine(199999, "Line 199999.")
	assert.Equal(t, []string{"99999."}, b.texts("mark"))
	b.click("button", "Previous match")
	b.sees(".found", "1 of 10 lines")
	b.click("button", "Previous match")
	b.seesLine(999999, "Line 999999.")

	o.open("end")
	o.succeeds(id)
	b.click("button", "Download")
	var saved []byte
	await(t, "the download", func() bool {
		saved, _ = os.ReadFile(filepath.Join(b.downloads, fmt.Sprintf("job-%d.log", id)))
		return len(saved) > 0
	})
	assert.True(t, string(saved) == o.output(id), "the download has other bytes")
}

func TestConsoleJumpsToAHostsFailedTask(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.write("site/play.yml", `
- hosts: all
  gather_facts: false
  tasks:
    - {name: Tolerated, fail: {}, ignore_errors: true}
    - {name: Early, fail: {msg: no disk}, when: inventory_hostname == "web2"}
    - {name: Chatter, debug: {msg: "{{ range(300) | list }}"}}
    - {name: Late, fail: {msg: no route}, when: inventory_hostname == "web3"}
    - {name: More chatter, debug: {msg: "{{ range(300) | list }}"}}`)
	o.apply(`[{kind: Project, name: site, path: site}, {kind: Inventory, name: lab, content: "web[1:3] ansible_connection=local"},
 {kind: JobTemplate, name: deploy, project: site, inventory: lab, playbook: play.yml}]`)
	id := o.becomes(o.launch("deploy"), job.Failed).Id
	b := o.openConsole()
	b.open(o.page("jobs/%d", id))
	chosenInView := func(text string) {
		b.until(rowsInView + script(`.some((row) => row.matches(".chosen:has(.red)") && row.textContent.includes(%s))`, text))
	}
	b.until(rowsInView + `.some((row) => row.textContent.startsWith("PLAY RECAP"))`)
	b.click(".callout a", "Early, on web2")
	chosenInView("no disk")
	b.until(`(document.querySelector(".output").scrollTop = 5000) && !` + rowsInView + `.some((row) => row.matches(".chosen"))`)
	// The scroll's event comes only after the click.
	evaluate[bool](b, `document.querySelector(".output").scrollTop += 50, document.querySelector(".callout a").click(), true`)
	chosenInView("no disk")

	b.click(".tabs a", "Hosts")
	b.sees("tbody tr", "OKweb1")
	b.click("td a", "Failed at: Late")
	chosenInView("no route")

	b.click("button", "Relaunch")
	b.click("[value=failed]", "")
	b.confirm("Relaunch")
	o.becomes(b.shownJob(id), job.Failed)
	b.click(".tabs a", "Hosts")
	b.sees("tbody tr", "web3")
	assert.Equal(t, []string{"web2", "web3"}, b.texts("td .name"))
}

func TestConsoleModules(t *testing.T) {
	t.Parallel()
	checks, err := os.ReadFile("testdata/console_modules.js")
	require.NoError(t, err)
	assert.Empty(t, evaluate[[]string](startUp(t, "--no-agent").openConsole(), string(checks)))
}
