// Package auth decides who may connect, and answers a server's request for a password.
//
// Under a password method, an unknown user, an unusable secret and a wrong password get the same
// exchange, the same work and the same refusal; only Refusal.Reason tells them apart. Comparisons
// take constant time. No error or formatted value shows a secret. A password is stretched once for
// each salt, not once for each successful login.
package auth
