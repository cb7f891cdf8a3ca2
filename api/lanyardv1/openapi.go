// Package lanyardv1 is the gRPC API of Lanyard's control plane, generated from proto/lanyard/v1.
package lanyardv1

import _ "embed" // for OpenAPI

// OpenAPI describes the same API as JSON, in OpenAPI 2. The control plane serves it at /openapi.json.
//
//go:embed lanyard.swagger.json
var OpenAPI string
