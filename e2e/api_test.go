package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/lanyard-relay/lanyard/api/lanyardv1"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// caller calls one replica over gRPC, with one key.
type caller struct {
	lanyardv1.TicketServiceClient
	lanyardv1.AdminServiceClient
	lanyardv1.KeyServiceClient
	conn *grpc.ClientConn
	ctx  context.Context
}

func callerWith(t *testing.T, control *testbed.Control, key string) *caller {
	t.Helper()
	conn, err := link.Dial([]string{control.Addr}, link.WithKey(key))
	noError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*testbed.Patience)
	t.Cleanup(func() { cancel(); conn.Close() })
	return &caller{
		lanyardv1.NewTicketServiceClient(conn), lanyardv1.NewAdminServiceClient(conn), lanyardv1.NewKeyServiceClient(conn),
		conn.ClientConn, ctx,
	}
}

// admin calls the ith replica with the admin key.
func (l *lan) admin(i int) *caller {
	l.t.Helper()
	return callerWith(l.t, l.cluster.Controls[i%len(l.cluster.Controls)], testbed.AdminKey)
}

// invoke calls any method with a request that is given as JSON. A stream is read up to its first message.
func (c *caller) invoke(t *testing.T, method protoreflect.MethodDescriptor, request string) error {
	t.Helper()
	req := dynamicpb.NewMessage(method.Input())
	noError(t, protojson.Unmarshal([]byte(request), req))
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: method.IsStreamingServer()},
		fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
	noError(t, err)
	_ = stream.SendMsg(req) // RecvMsg gives the cause of a failure
	return stream.RecvMsg(dynamicpb.NewMessage(method.Output()))
}

// publicMethods are all of lanyard.v1 by name, so that a new one is tested without being listed.
func publicMethods() map[string]protoreflect.MethodDescriptor {
	methods := map[string]protoreflect.MethodDescriptor{}
	protoregistry.GlobalFiles.RangeFilesByPackage("lanyard.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			all := file.Services().Get(i).Methods()
			for j := range all.Len() {
				methods[string(all.Get(j).Name())] = all.Get(j)
			}
		}
		return true
	})
	return methods
}

type route struct{ verb, path string }

// routes reads each method's JSON route from the server's OpenAPI file, with 1 for any id.
func (l *lan) routes() map[string]route {
	l.t.Helper()
	code, file := l.api().Call(l.t, "", "GET", "/openapi.json", "")
	same(l.t, code, http.StatusOK)
	routes := map[string]route{}
	for path, verbs := range file["paths"].(map[string]any) {
		for verb, operation := range verbs.(map[string]any) {
			_, method, _ := strings.Cut(operation.(map[string]any)["operationId"].(string), "_")
			routes[method] = route{strings.ToUpper(verb), regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "1")}
		}
	}
	return routes
}

// twoReplicas has a relay on each of them.
func twoReplicas(t *testing.T, controlFlags ...string) *testbed.Cluster {
	t.Helper()
	return testbed.StartCluster(t, testbed.Layout{Controls: 2, Relays: 2, ControlFlags: controlFlags})
}

// onEveryRelayAndReplica checks behaviours where a call, a player and its peers may each be somewhere else.
func onEveryRelayAndReplica(t *testing.T, behaviours ...behaviour) {
	t.Parallel()
	var running sync.WaitGroup
	for name, cluster := range map[string]*testbed.Cluster{
		"two replicas": twoReplicas(t, "--open"), "one server": testbed.StartServer(t, "--relays", "2"),
	} {
		running.Go(func() { t.Run(name, func(t *testing.T) { check(t, cluster, behaviours...) }) })
	}
	running.Wait()
}

func expectCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestTheAPI(t *testing.T) {
	onEveryLayout(t, settings{},
		everyCallRefusesAMissingWrongOrWeakKey,
		everyCallTakesAnAdminKey,
		healthAndReflectionNeedNoKey,
		anInvalidArgumentNamesItsField,
		anUnknownIDIsNotFound,
		aLaunchersKeyKeepsToItsPrefix,
	)
}

func everyCallRefusesAMissingWrongOrWeakKey(t *testing.T, l *lan) {
	methods, routes := publicMethods(), l.routes()
	same(t, slices.Sorted(maps.Keys(routes)), slices.Sorted(maps.Keys(methods)))
	launcher, admin := l.newKey(lanyardv1.Scope_SCOPE_LAUNCHER, "").Key, l.newKey(lanyardv1.Scope_SCOPE_ADMIN, "").Key
	for kind, c := range map[string]struct {
		key  string
		code codes.Code
		http int
	}{
		"no key":           {"", codes.Unauthenticated, http.StatusUnauthorized},
		"a wrong key":      {"wrong", codes.Unauthenticated, http.StatusUnauthorized},
		"a mistyped key":   {admin[:len(admin)-1] + "!", codes.Unauthenticated, http.StatusUnauthorized},
		"a ticket":         {l.ticket("Al"), codes.Unauthenticated, http.StatusUnauthorized},
		"a launcher's key": {launcher, codes.PermissionDenied, http.StatusForbidden},
	} {
		caller := callerWith(t, l.api(), c.key)
		for name, method := range methods {
			if c.key == launcher && name == "IssueTicket" {
				continue
			}
			if err := caller.invoke(t, method, "{}"); status.Code(err) != c.code {
				t.Errorf("%s with %s: %v", name, kind, err)
			}
			if code, answer := l.api().Call(t, c.key, routes[name].verb, routes[name].path, ""); code != c.http {
				t.Errorf("%v with %s: %d %v", routes[name], kind, code, answer)
			}
		}
	}
}

func everyCallTakesAnAdminKey(t *testing.T, l *lan) {
	admin := callerWith(t, l.api(), l.newKey(lanyardv1.Scope_SCOPE_ADMIN, "").Key)
	for name, method := range publicMethods() {
		if err := admin.invoke(t, method, "{}"); err != nil && status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func healthAndReflectionNeedNoKey(t *testing.T, l *lan) {
	anyone := callerWith(t, l.api(), "")
	reflection, err := reflectionpb.NewServerReflectionClient(anyone.conn).ServerReflectionInfo(anyone.ctx)
	noError(t, err)
	for _, method := range publicMethods() {
		service := string(method.Parent().FullName())
		health, err := healthpb.NewHealthClient(anyone.conn).Check(anyone.ctx, &healthpb.HealthCheckRequest{Service: service})
		noError(t, err)
		same(t, health.Status, healthpb.HealthCheckResponse_SERVING)
		noError(t, reflection.Send(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
		}))
		if answer, err := reflection.Recv(); len(answer.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
			t.Fatalf("reflection on %s: %v, %v", service, answer, err)
		}
	}
	code, answer := l.api().Call(t, "", "GET", "/healthz", "")
	same(t, []any{code, answer["status"]}, []any{http.StatusOK, "SERVING"})
}

func anInvalidArgumentNamesItsField(t *testing.T, l *lan) {
	admin, methods, routes := l.admin(0), publicMethods(), l.routes()
	const ticket = `{"network": "n", "player": "p", `
	for _, c := range []struct{ method, request, field string }{
		{"IssueTicket", `{"player": "p"}`, "network"},
		{"IssueTicket", `{"network": "n"}`, "player"},
		{"IssueTicket", ticket + `"lifetime": "0s"}`, "lifetime"},
		{"IssueTicket", ticket + `"address": "soon"}`, "address"},
		{"IssueTicket", ticket + `"address": "192.168.1.5"}`, "address"},
		{"IssueTicket", ticket + `"address": "10.13.37.255"}`, "address"},
		{"RevokeTickets", `{}`, "id"},
		{"RevokeTickets", `{"id": "a", "subject": "b"}`, "id"},
		{"RevokeTickets", `{"id": "` + l.ticket("Al") + `"}`, "id"},
		{"ListNetworks", `{"pageSize": -1}`, "page_size"},
		{"ListMembers", `{"pageToken": "junk"}`, "page_token"},
		{"ListRelays", `{"pageToken": "junk"}`, "page_token"},
		{"ListApiKeys", `{"pageSize": -1}`, "page_size"},
		{"ListEvents", `{"pageSize": -1}`, "page_size"},
		{"CaptureNetwork", `{}`, "network"},
		{"DisconnectMember", `{}`, "id"},
		{"CreateApiKey", `{"name": " "}`, "name"},
		{"CreateApiKey", `{"name": "` + strings.Repeat("n", 129) + `"}`, "name"},
		{"CreateApiKey", `{"name": "n", "scope": 7}`, "scope"},
		{"CreateApiKey", `{"name": "n", "scope": "SCOPE_ADMIN", "networkPrefix": "p"}`, "network_prefix"},
		{"DeleteApiKey", `{}`, "id"},
		{"DeleteSigningKey", `{}`, "id"},
		{"RestoreSigningKeys", `{"backup": "junk"}`, "backup"},
		{"RestoreSigningKeys", `{"backup": "{}"}`, "backup"},
	} {
		s := status.Convert(admin.invoke(t, methods[c.method], c.request))
		if s.Code() != codes.InvalidArgument || !strings.Contains(s.Message(), c.field) || !slices.Equal(violatedFields(s), []string{c.field}) {
			t.Errorf("%s %.80s: %v", c.method, c.request, s.Proto())
		}
		if r := routes[c.method]; r.verb == "POST" && c.method != "DisconnectMember" { // the others take no body
			code, answer := l.api().Call(t, testbed.AdminKey, r.verb, r.path, c.request)
			if code != http.StatusBadRequest || !strings.Contains(fmt.Sprint(answer), "field:"+c.field) {
				t.Errorf("%v %.80s: %d %v", r, c.request, code, answer)
			}
		}
	}
}

func violatedFields(s *status.Status) (fields []string) {
	for _, detail := range s.Details() {
		if bad, ok := detail.(*errdetails.BadRequest); ok {
			for _, violation := range bad.FieldViolations {
				fields = append(fields, violation.Field)
			}
		}
	}
	return fields
}

func anUnknownIDIsNotFound(t *testing.T, l *lan) {
	admin := l.admin(0)
	for _, name := range []string{"DisconnectMember", "DeleteApiKey", "DeleteSigningKey"} {
		expectCode(t, admin.invoke(t, publicMethods()[name], `{"id": "18446744073709551615"}`), codes.NotFound)
	}
}
