/* TCP has no SO_PEERCRED, so the kernel is asked for the socket whose ends mirror ours. Its answer
 * can mislead in three ways, and each would make a user root:
 *
 * - A socket that its process has closed lingers with uid 0. It has no inode.
 * - If there is no such connection, sock_diag gives a socket that listens on the same port.
 * - Once our connection has been reset, anybody may have made a new one between the same ports. */
#include "net/socket_owner.h"

#include <glib.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/number.h"

#define LOOPBACK_INTERFACE 1

/* An IPv4 address is held in its mapped form, since either kind of socket can have it. */
struct end {
    struct in6_addr address;
    in_port_t port;
};

struct link {
    struct end ours, theirs;
};

static bool read_end(int fd, bool theirs, struct end *end)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } name = { .six = { 0 } };
    socklen_t size = sizeof name;
    if ((theirs ? getpeername(fd, &name.any, &size) : getsockname(fd, &name.any, &size)) != 0)
        return false;
    if (name.any.sa_family == AF_INET)
        *end = (struct end){ { .s6_addr32 = { 0, 0, htonl(0xffff), name.four.sin_addr.s_addr } },
                             name.four.sin_port };
    else
        *end = (struct end){ name.six.sin6_addr, name.six.sin6_port };
    return name.any.sa_family == AF_INET || name.any.sa_family == AF_INET6;
}

static bool is_ipv4(const struct end *end)
{
    return IN6_IS_ADDR_V4MAPPED(&end->address);
}

static bool is_loopback(const struct end *end)
{
    return is_ipv4(end) ? end->address.s6_addr[12] == IN_LOOPBACKNET
                        : IN6_IS_ADDR_LOOPBACK(&end->address);
}

/* A client may shut its side down and still wait for the reply. */
static double owner_if_held(unsigned state, double uid, double inode)
{
    bool connected = state == TCP_ESTABLISHED || state == TCP_FIN_WAIT1 || state == TCP_FIN_WAIT2;
    return connected && inode > 0 ? uid : UNKNOWN;
}

static bool ask_sock_diag(const struct end *from, const struct end *to, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        { .nlmsg_len = sizeof question,
          .nlmsg_type = SOCK_DIAG_BY_FAMILY,
          .nlmsg_flags = NLM_F_REQUEST },
        { .sdiag_family = is_ipv4(from) ? AF_INET : AF_INET6,
          .sdiag_protocol = IPPROTO_TCP,
          .id = { .idiag_sport = from->port,
                  .idiag_dport = to->port,
                  .idiag_if = LOOPBACK_INTERFACE,
                  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };
    size_t skipped = is_ipv4(from) ? 12 : 0;
    memcpy(question.body.id.idiag_src, from->address.s6_addr + skipped, 16 - skipped);
    memcpy(question.body.id.idiag_dst, to->address.s6_addr + skipped, 16 - skipped);

    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = { 0 };
    struct sockaddr_nl sender = { 0 };
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return false;
    /* The kernel has answered by the time that send returns. */
    bool answered = send(fd, &question, sizeof question, 0) == sizeof question &&
                    recvfrom(fd, &answer, sizeof answer, 0, (struct sockaddr *)&sender,
                             &(socklen_t){ sizeof sender }) == sizeof answer;
    close(fd);
    *found = answer.body;
    return answered && sender.nl_pid == 0 && answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

/* As /proc/net spells it: each word of the address in the machine's byte order. */
static void append_end(GString *text, const struct end *end, bool as_ipv4)
{
    for (int word = as_ipv4 ? 3 : 0; word < 4; word++)
        g_string_append_printf(text, "%08X", end->address.s6_addr32[word]);
    g_string_append_printf(text, ":%04X ", ntohs(end->port));
}

static double owner_in_row(char *after_ends)
{
    enum { STATE, QUEUES, TIMER, RETRANSMITS, UID, TIMEOUT, INODE, FIELD_COUNT };
    char *fields[FIELD_COUNT], *rest = NULL;
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = strtok_r(i ? NULL : after_ends, " ", &rest);
    return owner_if_held((unsigned)g_ascii_strtoull(fields[STATE] ?: "", NULL, 16),
                         parse_count(fields[UID]), parse_count(fields[INODE]));
}

static double owner_in_table(const struct link *link, bool of_ipv4)
{
    g_autoptr(GString) ends = g_string_new(": ");
    append_end(ends, &link->theirs, of_ipv4);
    append_end(ends, &link->ours, of_ipv4);
    FILE *table = fopen(of_ipv4 ? "/proc/self/net/tcp" : "/proc/self/net/tcp6", "re");
    if (!table)
        return UNKNOWN;
    double owner = UNKNOWN;
    for (char row[512]; !known(owner) && fgets(row, sizeof row, table);) {
        char *found = strstr(row, ends->str);
        owner = found ? owner_in_row(found + ends->len) : UNKNOWN;
    }
    fclose(table);
    return owner;
}

static double owner_by_proc(const struct link *link)
{
    double owner = is_ipv4(&link->theirs) ? owner_in_table(link, true) : UNKNOWN;
    return known(owner) ? owner : owner_in_table(link, false);
}

static double owner_by_sock_diag(const struct link *link)
{
    struct inet_diag_msg found;
    if (ask_sock_diag(&link->theirs, &link->ours, &found))
        return owner_if_held(found.idiag_state, found.idiag_uid, found.idiag_inode);
    /* A kernel without the module says "no such socket" of every one, even of ours. */
    return ask_sock_diag(&link->ours, &link->theirs, &found) ? UNKNOWN : owner_by_proc(link);
}

static double peer_owner(int fd, double (*look_up)(const struct link *link))
{
    struct link link;
    if (!read_end(fd, false, &link.ours) || !read_end(fd, true, &link.theirs) ||
        !is_loopback(&link.theirs))
        return UNKNOWN;
    double owner = look_up(&link);
    /* If ours is still connected now, the socket that was found is its peer and no successor. */
    return read_end(fd, true, &link.theirs) ? owner : UNKNOWN;
}

double socket_peer_owner(int fd)
{
    return peer_owner(fd, owner_by_sock_diag);
}

double socket_peer_owner_from_proc(int fd)
{
    return peer_owner(fd, owner_by_proc);
}
