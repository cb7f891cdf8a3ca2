// Example is a lobby with a chat: it shows who comes and goes, and broadcasts each line that is typed. It talks with
// the C library's example, hook/examples/lobby.c.
//
//	go run ./api/client/example -server localhost -network friday -name Bob
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"time"

	"github.com/lanyard-relay/lanyard/api/client"
)

const chatPort = 7777

func main() {
	var config client.Config
	flag.StringVar(&config.Server, "server", "localhost", "the relay, as HOST or HOST:PORT")
	flag.StringVar(&config.Network, "network", "", "the network to join")
	flag.StringVar(&config.Player, "name", "", "what others see")
	flag.StringVar(&config.Ticket, "ticket", "", "a ticket or the server's secret")
	flag.Parse()
	if err := chat(config); err != nil {
		log.Fatal(err)
	}
}

func chat(config client.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	lan, err := client.Join(ctx, config)
	if err != nil {
		return err
	}
	defer lan.Close()
	socket, err := lan.ListenUDP(chatPort)
	if err != nil {
		return err
	}
	fmt.Println("in the lobby")
	go showMembers(lan)
	go showChat(socket)

	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if _, err := socket.WriteTo(lines.Bytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: chatPort}); err != nil {
			return err
		}
	}
	return lines.Err()
}

func showMembers(lan *client.Client) {
	for event := range lan.Events(context.Background()) {
		switch event := event.(type) {
		case client.PeerJoined:
			fmt.Println(event.Address, "joined:", event.Name)
		case client.PeerLeft:
			fmt.Println(event.Address, "left:", event.Name)
		}
	}
}

func showChat(socket net.PacketConn) {
	for line := make([]byte, 1000); ; {
		n, from, err := socket.ReadFrom(line)
		if err != nil {
			return
		}
		fmt.Printf("%v says: %s\n", from.(*net.UDPAddr).IP, line[:n])
	}
}
