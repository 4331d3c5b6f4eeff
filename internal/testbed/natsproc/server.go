package natsproc

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats-server/v2/server"
)

const settingsVariable = "NATSPROC_SERVER"

type settings struct {
	Name, Dir string
	Port      int
	// RoutePort and Routes are empty for a server that runs alone.
	RoutePort int
	Routes    string
	// DeadPort is where it tells the others to find it, so that they use only the routes given.
	DeadPort int
}

var mainCalled bool

// Main returns at once in a test. In a process that Start began, it runs the server and never returns.
func Main() {
	mainCalled = true
	encoded := os.Getenv(settingsVariable)
	if encoded == "" {
		return
	}
	var s settings
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		log.Fatal(err)
	}
	options := &server.Options{
		ServerName: s.Name, Host: "127.0.0.1", Port: s.Port, Logtime: true,
		JetStream: true, StoreDir: s.Dir, SyncAlways: true,
	}
	if s.Routes != "" {
		// A client that learned the other servers' addresses could go round a relay that a test has cut.
		options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: s.RoutePort, NoAdvertise: true}
		options.Cluster.Advertise = fmt.Sprint("127.0.0.1:", s.DeadPort)
		options.Routes = server.RoutesFromStr(s.Routes)
	}
	running, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	running.ConfigureLogger()
	running.Start()
	running.WaitForShutdown()
	os.Exit(0)
}
