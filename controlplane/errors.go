package controlplane

import (
	"errors"
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/lanyard-relay/lanyard/controlplane/internal/registry"
)

// invalid names a field both in the message, for people, and in the details, for programs.
func invalid(field, problem string, args ...any) error {
	problem = fmt.Sprintf(problem, args...)
	s := status.New(codes.InvalidArgument, field+" "+problem)
	violation := &errdetails.BadRequest_FieldViolation{Field: field, Description: problem}
	if detailed, err := s.WithDetails(&errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{violation}}); err == nil {
		s = detailed
	}
	return s.Err()
}

func tooLong(field, value string, limit int) error {
	return invalid(field, "has %d bytes, and the limit is %d", len(value), limit)
}

// unavailable is for a fault of etcd's or another service's, after which the caller should try again. It passes nil on.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, err.Error())
}

// changeError is for a change to the thing that a request names by its id. It passes nil on.
func changeError(err error, thing string, id any) error {
	switch {
	case errors.Is(err, registry.ErrNotFound):
		return status.Errorf(codes.NotFound, "no %s has the id %q", thing, fmt.Sprint(id))
	case errors.Is(err, registry.ErrCurrentKey):
		return status.Errorf(codes.FailedPrecondition, "the %s with the id %q cannot be deleted: %v", thing, id, err)
	}
	return unavailable(err)
}
