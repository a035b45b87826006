// Package takeover moves a running pooler's listeners and clients to a new process. The old process is the source, and
// the new one the target. Until the source has gone, both share each pool's size and its pauses, and the target shows the
// source's clients. A target can be taken over in turn meanwhile. It then stays until its own source has gone, and passes
// clients, places, pauses and commands between the two.
//
// It guarantees that:
//   - only processes of the same Unix user talk to each other;
//   - both speak the same version of the format, or the new one is told so before anything moves;
//   - a descriptor that is sent stays open and usable in the sender.
//
// The old process leads. After Hello, Offer and Ready, it sends a Round whenever it likes, and each gets one Report.
package takeover
