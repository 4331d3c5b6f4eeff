// Package journal keeps versioned records in one append-only JetStream stream, and changes them
// with optimistic transactions.
//
// A transaction lists the versions that it expects and the records that it writes. Every process
// reads the stream in order, and applies a transaction if and only if its expectations hold, so all
// reach the same state with no lock between them. A writer learns the outcome by reading its own
// entry.
//
// state.go holds those rules and touches no network. writer.go and reader.go move batches to and
// from stream.go, and snapshot.go bounds the time to start. Services use tx.go, table.go and watch.go.
package journal
