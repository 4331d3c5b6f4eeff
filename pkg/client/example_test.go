package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/outlast-run/outlast/pkg/client"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func Example() {
	config, err := client.FromEnvironment()
	if err != nil {
		log.Fatal(err)
	}
	outlast, err := client.New(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	launched, err := outlast.Launch(ctx, &outlastv1.LaunchJobRequest{Template: "deploy", ExtraVars: "release: 1.4"})
	if err != nil {
		log.Fatal(err)
	}
	if err := outlast.Follow(ctx, launched.Id, os.Stdout); err != nil {
		log.Fatal(err)
	}
	ended, err := outlast.Wait(ctx, launched.Id)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ended.Status, ended.Explanation)
}
