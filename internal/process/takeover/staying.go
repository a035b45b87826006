package takeover

import (
	"net"
	"net/netip"
	"slices"
	"sync"

	"pooler/internal/observe/stats"
)

// Older is the clients that older processes still serve, as last described, under IDs of this process. Any goroutine may
// use it.
type Older struct {
	nextID func() uint64

	mu sync.Mutex
	// rows is replaced and never changed, so that it can be handed out.
	rows []stats.Staying
	// ours has the ID here of each client and backend, and theirs has the ID there of each client.
	ours, theirs map[uint64]uint64
	// commands waits for the next report.
	commands []Command
}

// Rows returns the clients. The caller must not change them.
func (o *Older) Rows() []stats.Staying {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.rows
}

// Kill has the chosen clients ended with a message, and returns their IDs.
func (o *Older) Kill(message string, chosen func(stats.Socket) bool) (ids []uint64) {
	return o.command(message, chosen)
}

// Cancel has the queries of the chosen clients canceled, and reports whether there is such a client.
func (o *Older) Cancel(chosen func(stats.Socket) bool) bool { return len(o.command("", chosen)) > 0 }

func (o *Older) command(kill string, chosen func(stats.Socket) bool) (ids []uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, row := range o.rows {
		if chosen(row.Client) {
			ids = append(ids, row.Client.ID)
			o.commands = append(o.commands, Command{ID: o.theirs[row.Client.ID], Kill: kill})
		}
	}
	return ids
}

// takeCommands also drops the rows of the clients that are about to arrive, so that none is shown twice.
func (o *Older) takeCommands(arriving []Client) (commands []Command) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(arriving) > 0 {
		gone := map[uint64]bool{}
		for _, client := range arriving {
			gone[o.ours[client.ID]] = true
		}
		o.rows = slices.DeleteFunc(slices.Clone(o.rows), func(row stats.Staying) bool { return gone[row.Client.ID] })
	}
	commands, o.commands = o.commands, nil
	return commands
}

// replace keeps the ID of each connection that it knows already.
func (o *Older) replace(clients []Staying) {
	o.mu.Lock()
	defer o.mu.Unlock()
	known := o.ours
	o.rows, o.ours, o.theirs = nil, map[uint64]uint64{}, map[uint64]uint64{}
	renumber := func(id uint64) uint64 {
		if id != 0 && known[id] != 0 {
			o.ours[id] = known[id]
		} else if id != 0 && o.ours[id] == 0 {
			o.ours[id] = o.nextID()
		}
		return o.ours[id]
	}
	for _, client := range clients {
		row := client.unpack(renumber)
		o.theirs[row.Client.ID] = client.Rows.Client.ID
		o.rows = append(o.rows, row)
	}
}

// pack takes the addresses out of the rows, because they are interfaces, whose types would become part of the format.
func pack(rows stats.Staying) Staying {
	var packed Staying
	packed.Client = takeAddresses(&rows.Client)
	if rows.Backend != nil {
		rows.Backend = new(*rows.Backend)
		packed.Backend = takeAddresses(rows.Backend)
	}
	if rows.Pin != nil {
		rows.Pin = new(*rows.Pin)
		rows.Pin.Remote = nil
	}
	if rows.Activity != nil {
		rows.Activity = new(*rows.Activity)
		rows.Activity.Remote = nil
	}
	packed.Rows = rows
	return packed
}

func (s Staying) unpack(renumber func(uint64) uint64) stats.Staying {
	rows := s.Rows
	restore := func(socket *stats.Socket, at Addresses) {
		socket.ID, socket.Link = renumber(socket.ID), renumber(socket.Link)
		socket.Remote, socket.Local = netAddr(at.Remote), netAddr(at.Local)
	}
	restore(&rows.Client, s.Client)
	if rows.Backend != nil {
		restore(rows.Backend, s.Backend)
	}
	if rows.Pin != nil {
		rows.Pin.ClientID, rows.Pin.Remote = rows.Client.ID, rows.Client.Remote
	}
	if rows.Activity != nil {
		rows.Activity.ClientID, rows.Activity.Remote = rows.Client.ID, rows.Client.Remote
	}
	return rows
}

func takeAddresses(socket *stats.Socket) Addresses {
	at := Addresses{Remote: AddrPort(socket.Remote), Local: AddrPort(socket.Local)}
	socket.Remote, socket.Local = nil, nil
	return at
}

// AddrPort returns an address as the messages have it, which for a Unix socket is not valid.
func AddrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort()
}

func netAddr(address netip.AddrPort) net.Addr {
	if address.IsValid() {
		return net.TCPAddrFromAddrPort(address)
	}
	return &net.UnixAddr{Net: "unix"}
}
