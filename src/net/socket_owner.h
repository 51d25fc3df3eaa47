/* Finds which user is at the other end of a TCP connection on loopback. */
#pragma once

/* The uid that opened the peer's socket. Unknown if the peer is not on loopback, or if no process
 * holds that socket any more. */
double socket_peer_owner(int fd);

/* The same by the slow way, which socket_peer_owner takes on a kernel without tcp_diag. */
double socket_peer_owner_from_proc(int fd);
