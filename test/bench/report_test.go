package main

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSystemsTakeTurns(t *testing.T) {
	all := []suite{
		{name: "long", systems: "outlast", rounds: 1},
		{name: "sized", systems: "floor,nomad,outlast", size: 2000, unit: "jobs", caps: map[string]int{"nomad": 10}},
		{name: "brief", systems: "floor,cluster"},
		{name: "rare", systems: "outlast", extra: true},
	}
	turns, err := plan(all, choice{suites: "long,sized", systems: "outlast,nomad", sizes: "1,0.1", rounds: 2})
	require.NoError(t, err)
	const round = "sized on nomad, 10 jobs sized on outlast, 2,000 jobs sized on outlast, 200 jobs"
	assert.Equal(t, "[long on outlast "+round+" "+round+"]", fmt.Sprint(turns))

	for want, chosen := range map[string]choice{
		"[brief on floor brief on cluster brief on floor]": {},
		"[brief on cluster brief on cluster]":              {systems: "cluster"},
		"[rare on outlast rare on outlast]":                {suites: "rare"},
	} {
		chosen.sizes, chosen.rounds = "1", 2
		turns, err := plan(all[2:], chosen)
		require.NoError(t, err)
		assert.Equal(t, want, fmt.Sprint(turns))
	}

	for want, chosen := range map[string]choice{
		`no suite "lung"; choose from long, sized`: {suites: "lung", sizes: "1", rounds: 1},
		`no system "awx"`:                          {systems: "awx", sizes: "1", rounds: 1},
		`-sizes has "0"`:                           {sizes: "1,0", rounds: 1},
		"nothing to measure":                       {suites: "long", systems: "floor", sizes: "1", rounds: 1},
	} {
		_, err := plan(all, chosen)
		assert.ErrorContains(t, err, want)
	}
}

func TestEachTargetHasItsSuite(t *testing.T) {
	for _, target := range targets {
		assert.True(t, slices.ContainsFunc(suites, func(s suite) bool { return s.name == target.suite }), target.suite)
	}
}

func someResults() results {
	burst := &suite{name: "burst", systems: "floor,temporal,nomad,outlast,cluster", size: 5000, unit: "jobs", caps: map[string]int{"nomad": 200}}
	delay := &suite{name: "delay", systems: "temporal,nomad,outlast"}
	r := results{versions: map[string]string{}}
	add := func(s *suite, size int, name, system string, rounds ...float64) {
		for _, value := range rounds {
			r.add(turn{s, system, size}, &trial{figures: []figure{{name, value}}})
		}
	}
	add(burst, 5000, "jobs/s", "floor", 2000)
	add(burst, 5000, "jobs/s", "temporal", 100)
	add(burst, 5000, "jobs/s", "nomad", 10)
	add(burst, 5000, "jobs/s", "outlast", 900, 300, 400)
	add(burst, 500, "jobs/s", "outlast", 5)
	add(delay, 0, "start p50 (ms)", "temporal", 20)
	add(delay, 0, "start p50 (ms)", "nomad", 100)
	add(delay, 0, "start p50 (ms)", "outlast", 6)
	add(delay, 0, "hop p50 (ms)", "outlast", 4)
	return r
}

func withSingleSpaces(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestReportComparesMediansWithTheBestPeer(t *testing.T) {
	var tables, verdicts strings.Builder
	r := someResults()
	r.writeTables(&tables)
	assert.Equal(t, []string{
		"burst floor temporal nomad, 200 jobs outlast outlast/floor outlast/best peer",
		"jobs/s, 5,000 jobs 2,000 100 10.0 400 (300 to 900) 0.200 4.00",
		"jobs/s, 500 jobs - - - 5.00 - -",
		"",
		"delay temporal nomad outlast outlast/best peer",
		"start p50 (ms) 20.0 100 6.00 0.300",
	}, withSingleSpaces(tables.String())[:6])

	r.writeTargets(&verdicts)
	assert.Equal(t, []string{
		"MISSED burst: jobs/s 4.00 at least 10 times best peer",
		"met burst: jobs/s 0.200 at least 0.2 times floor",
		"MISSED delay: start p50 (ms) 0.300 at most 0.25 times best peer",
		"unknown delay: hop p50 (ms) - at most 0.333 times temporal",
	}, withSingleSpaces(verdicts.String()))
}

func TestChartDrawsEachPanelToItsOwnScale(t *testing.T) {
	var svg struct {
		Bars []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	r := someResults()
	require.NoError(t, xml.Unmarshal([]byte(r.chart()), &svg))
	assert.Equal(t, "[{31.2} {7.8} {1} {156} {9.4} {31.2} {156} {156}]", fmt.Sprint(svg.Bars))
}
