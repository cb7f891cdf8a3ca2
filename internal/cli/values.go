package cli

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// value is a flag that checks what it is given, so that the error names the flag.
type value[T any] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
}

func (v value[T]) Type() string   { return v.kind }
func (v value[T]) String() string { return fmt.Sprint(*v.target) }

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// Value returns a flag value that stores what parse returns in target, which it first sets to initial.
func Value[T any](target *T, initial T, kind string, parse func(string) (T, error)) pflag.Value {
	*target = initial
	return value[T]{target, kind, parse}
}

// Int is a whole number within bounds.
func Int[T int | int32 | uint16 | uint32](target *T, initial, least, most T) pflag.Value {
	return Value(target, initial, "int", func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("want a whole number from %d to %d", least, most)
		}
		return T(n), nil
	})
}

// Port is a port number, or zero.
func Port(target *uint16, initial uint16) pflag.Value { return Int(target, initial, 0, 65535) }

// Duration is a time with its unit, or a plain number of seconds.
func Duration(target *time.Duration, initial, least time.Duration) pflag.Value {
	return Value(target, initial, "duration", func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil {
			d, err = time.ParseDuration(text + "s")
		}
		if err != nil || d < least {
			return 0, fmt.Errorf("want a time such as 30s or 10m, of at least %v", least)
		}
		return d, nil
	})
}

// HostPort is an address to listen on or to connect to.
func HostPort(target *string, initial string) pflag.Value {
	return Value(target, initial, "host:port", func(text string) (string, error) { return text, CheckHostPort(text) })
}

// CheckHostPort reports whether address has a port, and a valid one.
func CheckHostPort(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New("want HOST:PORT")
	}
	return nil
}

// CheckURL checks a flag that is an http or https URL, or empty, and reports whether it is clear text beyond
// loopback. It is no flag value, as those are repeated in errors and a URL may hold a secret.
func CheckURL(flag, text string) (exposed bool, _ error) {
	if text == "" {
		return false, nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return false, fmt.Errorf("--%s wants a URL that starts with http:// or https://", flag)
	}
	return u.Scheme == "http" && !IsLoopback(u.Hostname()), nil
}

// IsLoopback reports whether a host's name or address means this machine, without a look-up.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
