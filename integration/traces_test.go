package integration

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

const parentSpan = "b7ad6b7169203331"

// traced adds the comment that sqlcommenter writes.
func traced(sql string, traceID int, flags string) string {
	return fmt.Sprintf("%s /*route='%%2Fsecret',traceparent='00-%032x-%s-%s'*/", sql, traceID, parentSpan, flags)
}

func startTracing(t *testing.T, handler http.HandlerFunc) *pooler {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p := newPooler(newDatabase(t, sharedServer))
	p.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "OTEL_BSP_SCHEDULE_DELAY=10", "OTEL_BSP_MAX_QUEUE_SIZE=64", "OTEL_SERVICE_NAME=pool-a"}
	return p.start(config{"pooler": {"default_pool_size": 1}})
}

func TestASampledQueryGetsSpansUnderItsTrace(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var received strings.Builder
	spans := map[string]*trace.Span{}
	p := startTracing(t, func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err != nil || proto.Unmarshal(body, &request) != nil {
			return // The wait for the spans fails.
		}
		mu.Lock()
		defer mu.Unlock()
		received.Write(body)
		for _, service := range request.GetResourceSpans() {
			for _, span := range service.GetScopeSpans()[0].GetSpans() {
				spans[fmt.Sprint(span.GetTraceId()[15], " ", span.GetName())] = span
			}
		}
	})
	holder, c := p.connect(), p.connect()
	c.exec(traced("SELECT 1", 9, "00"))
	holder.hold()
	p.enqueue(c, traced("SELECT pg_sleep(0.05), 'secret'", 1, "01"), 1)
	holder.exec("SELECT pg_sleep(0.05); COMMIT")
	c.succeeds()
	c.batch(oneShot(traced("SELECT $1::int", 2, "01"), "secret"))

	eventually(t, "the last span has come", true, func() bool {
		mu.Lock()
		defer mu.Unlock()
		return spans["2 pooler.server"] != nil
	})
	mu.Lock()
	defer mu.Unlock()
	equal(t, "spans", len(spans), 4)
	queue, server := spans["1 pooler.queue"], spans["1 pooler.server"]
	for _, span := range []*trace.Span{queue, server} {
		equal(t, "the parent", hex.EncodeToString(span.GetParentSpanId()), parentSpan)
		equal(t, span.GetName()+" covers its sleep", span.GetEndTimeUnixNano()-span.GetStartTimeUnixNano() >= 50e6, true)
	}
	equal(t, "the end of the wait", queue.GetEndTimeUnixNano(), server.GetStartTimeUnixNano())
	equal(t, "the failure's status", spans["2 pooler.server"].GetStatus().GetCode(), trace.Status_STATUS_CODE_ERROR)
	contains(t, received.String(), "pool-a", "SELECT pg_sleep(?), ?", "22P02")
	equal(t, "a value is exported", strings.Contains(received.String(), "secret"), false)
}

func TestACollectorThatNeverAnswersHoldsUpNoQueryAndNoExit(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 1)
	p := startTracing(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The server notices a closed connection only after the body.
		select {
		case asked <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	})
	c := p.connect()
	c.exec(traced("SELECT 1", 1, "01"))
	eventually(t, "requests to the collector", 1, func() int { return len(asked) })
	for i := range 500 {
		equal(t, "the result", c.value(traced("SELECT 7", i+1, "01")), "7")
	}
	p.mayExit = true
	p.console().send(query("SHUTDOWN"))
	equal(t, "the exit code", p.awaitExit(), 0)
}
