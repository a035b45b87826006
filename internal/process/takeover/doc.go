// Package takeover is the conversation in which a running pooler hands its sockets to a new process.
//
// It guarantees that:
//   - only processes of the same Unix user talk to each other;
//   - both speak the same version of the format, or the newcomer is told so before anything moves;
//   - a descriptor that is sent stays open and usable in the sender.
//
// The old process leads. After Hello, Offer and Ready, it sends a Round whenever it likes, and each gets one Report.
package takeover
