// Package eventingest stores what jobs print, and turns it into their results.
//
// Any replica appends an agent's frames to the events stream, and serves output. The stream is split
// into partitions, each with a durable consumer; the replica that owns one commits its chunks'
// effects to the journal and only then acknowledges them. It writes `output` records, and a job's
// final status once every earlier frame is stored.
package eventingest
