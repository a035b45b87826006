// Package tracing exports spans for the queue and the server by OTLP over HTTP, under the application's own trace. The
// OTEL_* variables configure it. A span that finds the SDK's queue full is dropped, so no query waits for the collector.
package tracing

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"pooler/internal/observe/queries"
)

// Enabled reports whether the environment asks for traces. The SDK for Go leaves these variables to its caller.
func Enabled() bool {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	hasEndpoint := os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") != "" || os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
	return !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") && (exporter == "otlp" || exporter == "" && hasEndpoint)
}

// Exporter is a queries.Tracer. Any goroutine may use it.
type Exporter struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// Start opens no connection, so a collector that is down does not keep the pooler from starting.
func Start(ctx context.Context, version string, log *zap.Logger) (*Exporter, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export traces", zap.Error(err)) }))
	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "pooler"), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	otlp, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("traces: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(otlp), sdk.WithResource(service))
	return &Exporter{provider: provider, tracer: provider.Tracer("pooler")}, nil
}

// Stop gives the spans that are left a moment to be sent.
func (e *Exporter) Stop() {
	ctx, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	_ = e.provider.Shutdown(ctx) // The exit must not depend on the collector.
}

// Trace makes the spans of a call, if its trace is sampled.
func (e *Exporter) Trace(call queries.Span) {
	parent := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": call.TraceParent})
	if !trace.SpanContextFromContext(parent).IsSampled() {
		return
	}
	attributes := trace.WithAttributes(
		attribute.String("db.system.name", "postgresql"),
		attribute.String("db.namespace", strings.ToValidUTF8(call.Database, "\uFFFD")),
		attribute.String("db.query.text", call.Text),
		attribute.String("pooler.user", strings.ToValidUTF8(call.User, "\uFFFD")),
	)
	servedAt := call.End.Add(-call.Backend)
	_, last := e.tracer.Start(parent, "pooler.queue", attributes, trace.WithTimestamp(servedAt.Add(-call.Wait)))
	if call.Server != "" {
		last.End(trace.WithTimestamp(servedAt))
		_, last = e.tracer.Start(parent, "pooler.server", attributes, trace.WithTimestamp(servedAt), trace.WithSpanKind(trace.SpanKindClient))
		last.SetAttributes(attribute.String("pooler.server", call.Server))
	}
	// An error's message is left out, because it may quote a value.
	if call.Failed {
		last.SetAttributes(attribute.String("db.response.status_code", call.ErrorCode))
		last.SetStatus(codes.Error, "")
	}
	last.End(trace.WithTimestamp(call.End))
}
