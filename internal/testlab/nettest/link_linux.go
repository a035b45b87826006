package nettest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrNotAllowed means that this machine or user cannot make a Link.
var ErrNotAllowed = errors.New("network namespaces with TUN devices need root and /dev/net/tun")

// Link carries TCP packets between a client's namespace and a server's. Any goroutine may use it.
type Link struct {
	Client, Server *Namespace
	carriers       sync.WaitGroup

	// mu guards the rest.
	mu      sync.Mutex
	random  *rand.Rand
	loss    float64
	dropped int
	// forgotten is keyed by the client's port of each connection.
	forgotten map[uint16]bool
}

// NewLink returns a link that loses nothing yet. The seed chooses the packets for SetLoss.
func NewLink(seed uint64) (*Link, error) {
	clientAddr, serverAddr := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	client, err := newNamespace(clientAddr, serverAddr)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.EINVAL) {
		return nil, fmt.Errorf("%w: %w", ErrNotAllowed, err)
	} else if err != nil {
		return nil, err
	}
	server, err := newNamespace(serverAddr, clientAddr)
	if err != nil {
		client.close()
		return nil, err
	}
	l := &Link{Client: client, Server: server, random: rand.New(rand.NewPCG(seed, 0)), forgotten: map[uint16]bool{}}
	l.carriers.Go(func() { l.carry(client, server) })
	l.carriers.Go(func() { l.carry(server, client) })
	return l, nil
}

// Close cuts the link for good. Each namespace ends with its last process.
func (l *Link) Close() {
	l.Client.close()
	l.Server.close()
	l.carriers.Wait()
}

// SetLoss drops this fraction of the packets in each direction: 1 is all of them, and 0 ends the loss.
func (l *Link) SetLoss(fraction float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.loss = fraction
}

// ForgetConnections acts as a firewall that has lost its table: the open connections go silent, and new ones work.
func (l *Link) ForgetConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for port := range l.forgotten {
		l.forgotten[port] = true
	}
}

// Dropped counts the packets that have been lost.
func (l *Link) Dropped() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.dropped
}

func (l *Link) carry(from, to *Namespace) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.device.Read(buffer)
		if err != nil {
			return
		}
		port, opens, isTCP := readPacket(buffer[:n], from == l.Client)
		if isTCP && l.passes(port, opens) {
			_, _ = to.device.Write(buffer[:n]) // A failure is one more lost packet.
		}
	}
}

func (l *Link) passes(clientPort uint16, opens bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if opens {
		l.forgotten[clientPort] = false
	}
	if l.forgotten[clientPort] || l.random.Float64() < l.loss {
		l.dropped++
		return false
	}
	return true
}

// readPacket finds the connection that a packet belongs to, and whether it is the SYN that opens it.
func readPacket(packet []byte, fromClient bool) (clientPort uint16, opens, isTCP bool) {
	const minHeader, protocolAt, flagsAt, syn = 20, 9, 13, 0x02
	if len(packet) < 2*minHeader || packet[0]>>4 != 4 || packet[protocolAt] != unix.IPPROTO_TCP {
		return 0, false, false
	}
	segment := packet[4*(packet[0]&0x0f):]
	if fromClient {
		return binary.BigEndian.Uint16(segment), segment[flagsAt]&syn != 0, true
	}
	return binary.BigEndian.Uint16(segment[2:]), false, true
}
