package takeover

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"pooler/internal/config"
	"pooler/internal/netio"
)

// address is the same for two processes if they would listen in the same places. It is part of the format.
func address(s *config.Settings) *net.UnixAddr {
	places := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %d", slices.Sorted(slices.Values(s.ListenAddr)), s.ListenPort, s.UnixSocketDir, s.PeerID))
	name := fmt.Sprintf("pooler-%d-%x", os.Getuid(), places[:8])
	if runtime.GOOS == "linux" {
		return &net.UnixAddr{Net: "unix", Name: "@" + name} // abstract, so it needs no directory and leaves no file
	}
	return &net.UnixAddr{Net: "unix", Name: filepath.Join("/tmp", "."+name)}
}

// Listen waits for a new process. The caller holds the clients' listeners already.
func Listen(s *config.Settings) (*net.UnixListener, error) {
	at := address(s)
	if at.Name[0] != '@' {
		_ = os.Remove(at.Name) // left by a process that has ended; Listen reports if it is still in the way
	}
	listener, err := net.ListenUnix("unix", at)
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}

// Greet reads a new process's Hello. It returns a link only to one that can take over.
func Greet(conn *net.UnixConn) (*Link, Hello, error) {
	link := &Link{conn: conn}
	var hello Hello
	err := checkPeer(conn)
	if err == nil {
		_, err = link.Receive(&hello)
	}
	for _, version := range versions() {
		if slices.Contains(hello.Versions, version) {
			link.version = max(link.version, version)
		}
	}
	if err == nil && link.version == 0 {
		err = fmt.Errorf("the running pooler hands over in the formats %v, and the new one reads only %v", versions(), hello.Versions)
		err = errors.Join(err, link.Send(Offer{Version: Version, Refusal: err.Error()}))
	}
	if err != nil {
		link.Close()
		return nil, hello, err
	}
	return link, hello, nil
}

// Inheritance is what a running pooler has offered.
type Inheritance struct {
	Offer
	Link    *Link
	Clients []net.Listener
	// Takeovers is where the next new process comes.
	Takeovers *net.UnixListener
	// HTTP is nil if the old process serves none.
	HTTP net.Listener
}

// Ask returns nil if no pooler is running in these places.
func Ask(s *config.Settings) (*Inheritance, error) {
	conn, err := net.DialUnix("unix", nil, address(s))
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	in := &Inheritance{Link: &Link{conn: conn}}
	if err := in.receive(); err != nil {
		in.Link.Close()
		return nil, err
	}
	return in, nil
}

func (in *Inheritance) receive() error {
	if err := checkPeer(in.Link.conn); err != nil {
		return err
	}
	if err := in.Link.Send(Hello{Versions: versions(), PID: os.Getpid()}); err != nil {
		return err
	}
	files, err := in.Link.Receive(&in.Offer)
	defer CloseFiles(files)
	switch {
	case err != nil:
		return err
	case in.Refusal != "":
		return errors.New(in.Refusal)
	case len(files) <= in.Listeners:
		return errors.New("the listeners were lost on the way: raise the limit on open files")
	}
	for i, file := range files {
		listener, err := net.FileListener(file)
		switch {
		case err != nil:
			return err
		case i < in.Listeners:
			in.Clients = append(in.Clients, listener)
		case i == in.Listeners:
			in.Takeovers, _ = listener.(*net.UnixListener)
		default:
			in.HTTP = listener
		}
	}
	return nil
}

func checkPeer(conn *net.UnixConn) error {
	peer, err := netio.PeerOf(conn)
	if err == nil && int(peer.UID) != os.Getuid() {
		return fmt.Errorf("the takeover socket's other end belongs to user %d", peer.UID)
	}
	return err
}
