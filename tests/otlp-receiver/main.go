// The OpenTelemetry Collector's OTLP receiver on a free loopback port. It prints its address, then
// one line of JSON for each request that it has accepted, and ends when its input does.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"sync"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

var output sync.Mutex

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// report prints what the receiver decoded, so fields that it did not understand are missing.
func report(ctx context.Context, signal string, decoded json.RawMessage) error {
	metadata := client.FromContext(ctx).Metadata
	headers := map[string][]string{}
	for name := range metadata.Keys() {
		headers[name] = metadata.Get(name)
	}
	output.Lock()
	defer output.Unlock()
	return json.NewEncoder(os.Stdout).Encode(map[string]any{
		"signal": signal, "headers": headers, "body": decoded,
	})
}

func takeMetrics(ctx context.Context, metrics pmetric.Metrics) error {
	return report(ctx, "metrics", must((&pmetric.JSONMarshaler{}).MarshalMetrics(metrics)))
}

func takeProfiles(ctx context.Context, profiles pprofile.Profiles) error {
	return report(ctx, "profiles", must((&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)))
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func start(withProfiles bool) (string, error) {
	ctx := context.Background()
	address := freeAddress()
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{
		"protocols::http": map[string]any{"endpoint": address, "include_metadata": true},
	}).Unmarshal(config))
	settings := receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	// Both signals share one server.
	server := must(factory.CreateMetrics(ctx, settings, config, must(consumer.NewMetrics(takeMetrics))))
	if withProfiles {
		must(factory.CreateProfiles(ctx, settings, config, must(xconsumer.NewProfiles(takeProfiles))))
	}
	return address, server.Start(ctx, componenttest.NewNopHost())
}

func main() {
	withProfiles := flag.Bool("profiles", true, "serve the profiles endpoint")
	flag.Parse()
	address, err := start(*withProfiles)
	// Another process may have taken the port in between.
	for tries := 0; err != nil && tries < 5; tries++ {
		address, err = start(*withProfiles)
	}
	check(err)
	fmt.Println(address)
	must(io.Copy(io.Discard, os.Stdin))
}
