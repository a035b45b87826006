package relay

import (
	"net"
	"runtime"

	"go.uber.org/zap"

	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/process/instance"
)

// senders has the Batchers that share the relayed connections' writes. It is empty without io_uring.
type senders []*netio.Batcher

// startSenders starts one for each worker thread, so that all of them can be in the kernel at once.
func startSenders(pooler *instance.Instance) (started senders) {
	const most = 8
	if pooler.Config().IOUring == config.IOUringOff {
		pooler.Log.Info("io_uring is off, so each write is a system call")
		return nil
	}
	for range min(runtime.GOMAXPROCS(0), most) {
		b, err := netio.StartBatcher(pooler.Context)
		if err != nil && len(started) == 0 {
			pooler.Log.Info("io_uring is not available, so each write is a system call", zap.Error(err))
			return nil
		}
		if err == nil {
			started = append(started, b)
		}
	}
	pooler.Log.Info("io_uring is in use, to send many writes in one system call")
	return started
}

func (s senders) newConn(socket net.Conn, id uint64) *netio.Conn {
	conn := netio.New(socket)
	if len(s) > 0 {
		conn.SendThrough(s[id%uint64(len(s))])
	}
	return conn
}
