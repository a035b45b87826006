package takeover

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

const (
	// MaxSockets is how many one message may carry. Linux allows 253.
	MaxSockets = 128
	// messageTimeout bounds each message, so that a process that hangs counts as failed.
	messageTimeout = 20 * time.Second
)

// Link is one end of the conversation. One goroutine owns it.
type Link struct {
	conn *net.UnixConn
	// version is the one that both ends have agreed on.
	version int
}

// Send sends a message with copies of the sockets, which must stay open until it returns.
func (l *Link) Send(message any, sockets ...int) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(message); err != nil {
		return err
	}
	var rights []byte
	if len(sockets) > 0 {
		rights = syscall.UnixRights(sockets...)
	}
	if err := l.conn.SetDeadline(time.Now().Add(messageTimeout)); err != nil {
		return err
	}
	if _, _, err := l.conn.WriteMsgUnix(binary.BigEndian.AppendUint64(nil, uint64(body.Len())), rights, nil); err != nil {
		return err
	}
	_, err := body.WriteTo(l.conn)
	return err
}

// Receive fills message and returns its sockets, which the caller closes. At the limit on open files, the last are missing.
func (l *Link) Receive(message any) (sockets []*os.File, err error) {
	return l.receiveWithin(messageTimeout, message)
}

// saidReplaced is for a link that has failed. It reports whether a report that is still unread forbids this process to resume.
func (l *Link) saidReplaced() bool {
	for {
		var report Report
		if _, err := l.receiveWithin(100*time.Millisecond, &report); err != nil || report.Replaced {
			return err == nil
		}
	}
}

func (l *Link) receiveWithin(timeout time.Duration, message any) (sockets []*os.File, err error) {
	if err := l.conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	header, control := make([]byte, 8), make([]byte, syscall.CmsgSpace(4*MaxSockets))
	n, controlSize, _, _, err := l.conn.ReadMsgUnix(header, control)
	if err != nil {
		return nil, err
	}
	sockets, err = filesIn(control[:controlSize])
	if err == nil {
		_, err = io.ReadFull(l.conn, header[n:])
	}
	if err == nil {
		err = gob.NewDecoder(io.LimitReader(l.conn, int64(binary.BigEndian.Uint64(header)))).Decode(message)
	}
	if err != nil {
		CloseFiles(sockets)
		return nil, err
	}
	return sockets, nil
}

// Close ends the conversation.
func (l *Link) Close() { _ = l.conn.Close() }

func filesIn(control []byte) (files []*os.File, err error) {
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		descriptors, err := syscall.ParseUnixRights(&message)
		if err != nil {
			return files, err
		}
		for _, fd := range descriptors {
			files = append(files, os.NewFile(uintptr(fd), fmt.Sprint("socket ", fd)))
		}
	}
	return files, nil
}

// CloseFiles closes received sockets, once they are copied or not wanted.
func CloseFiles(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // nothing was written through it
	}
}
