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
	// idHere has this process's ID for the older one's, of each client and backend. idThere is the reverse, for clients.
	idHere, idThere map[uint64]uint64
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
			o.commands = append(o.commands, Command{ID: o.idThere[row.Client.ID], Kill: kill})
		}
	}
	return ids
}

// idOf returns the ID for a client that arrives. That of its row stays valid, for an operator's command that is on its way.
func (o *Older) idOf(idThere uint64) uint64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	if id := o.idHere[idThere]; id != 0 {
		return id
	}
	return o.nextID()
}

// takeCommands also drops the rows of the clients that have arrived. Each later command finds them in this process.
func (o *Older) takeCommands(arrived []uint64) (commands []Command) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(arrived) > 0 {
		gone := map[uint64]bool{}
		for _, idThere := range arrived {
			gone[o.idHere[idThere]] = true
		}
		o.rows = slices.DeleteFunc(slices.Clone(o.rows), func(row stats.Staying) bool { return gone[row.Client.ID] })
	}
	commands, o.commands = o.commands, nil
	return commands
}

// replace keeps the ID of each connection that it knows already.
func (o *Older) replace(clients []PackedRows) {
	o.mu.Lock()
	defer o.mu.Unlock()
	known := o.idHere
	o.rows, o.idHere, o.idThere = nil, map[uint64]uint64{}, map[uint64]uint64{}
	renumber := func(id uint64) uint64 {
		if id != 0 && known[id] != 0 {
			o.idHere[id] = known[id]
		} else if id != 0 && o.idHere[id] == 0 {
			o.idHere[id] = o.nextID()
		}
		return o.idHere[id]
	}
	for _, client := range clients {
		row := client.unpack(renumber)
		// A client that is moving between two older processes may be described by both.
		if o.idThere[row.Client.ID] == 0 {
			o.idThere[row.Client.ID] = client.Rows.Client.ID
			o.rows = append(o.rows, row)
		}
	}
}

// pack takes the addresses out of the rows, because they are interfaces, whose types would become part of the format.
func pack(rows stats.Staying) PackedRows {
	var packed PackedRows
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

func (s PackedRows) unpack(renumber func(uint64) uint64) stats.Staying {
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
