package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/lanyard-relay/lanyard/internal/servername"
)

// reachTimeout allows for two lost packets.
const reachTimeout = 5 * time.Second

// reach checks DNS and TCP, and reports whether any relay answers.
func (r Report) reach(ctx context.Context, server string) bool {
	host, port, err := servername.Split(server)
	if err != nil {
		r.fail("DNS", err.Error(), "Leave out anything like https://.")
		return false
	}
	lookup, cancel := context.WithTimeout(ctx, 2*reachTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(lookup, "ip", host)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		r.fail("DNS", host+" is unknown", "Check the spelling. If it came in an invite, its operator must set --public-address; meanwhile add --server.")
		return false
	} else if err != nil {
		r.fail("DNS", err.Error(), "Check your connection to the internet, or give the server's IP address with --server.")
		return false
	}
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	r.ok("DNS", "%s is %s", host, list(ips))

	failures := make([]error, len(ips))
	var dials sync.WaitGroup
	for i, ip := range ips {
		dials.Go(func() { failures[i] = knock(ctx, netip.AddrPortFrom(ip, port)) })
	}
	dials.Wait()
	reached := slices.Contains(failures, nil)
	for i, err := range failures {
		address := netip.AddrPortFrom(ips[i], port)
		switch text := fmt.Sprintf("%v does not answer: %v", address, err); {
		case err == nil:
			r.ok("TCP", "%v answers", address)
		case reached:
			r.warn("TCP", text, "Another address works, so joining only takes longer. Tell the server's operator.")
		default:
			r.fail("TCP", text, fmt.Sprintf("Ask whether the server is running, and its port %d is open and forwarded. If others can join, "+
				"your own network blocks that port.", port))
		}
	}
	return reached
}

func knock(ctx context.Context, address netip.AddrPort) error {
	conn, err := (&net.Dialer{Timeout: reachTimeout}).DialContext(ctx, "tcp", address.String())
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err // without the address again
	} else if err != nil {
		return err
	}
	return conn.Close()
}
