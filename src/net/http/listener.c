#include "net/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/error.h"

/* The host without its brackets, or NULL if the address is malformed. */
static char *split_address(const char *address, const char **port)
{
    const char *colon = strrchr(address, ':');
    if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT16, NULL, NULL))
        return NULL;
    *port = colon + 1;
    size_t length = colon - address;
    if (length > 2 && address[0] == '[' && colon[-1] == ']')
        return g_strndup(address + 1, length - 2);
    return strcspn(address, ":[]") == length ? g_strndup(address, length) : NULL;
}

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    const int on = 1, off = 0;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* accepted sockets inherit it */
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static const char *cure_for(int cause)
{
    switch (cause) {
    case EADDRINUSE:
        return "; stop the program that has the port, or choose another with --listen";
    case EADDRNOTAVAIL:
        return "; give --listen an address of this machine";
    case EACCES:
        return "; a port below 1024 needs root";
    default:
        return "";
    }
}

static const char *any_address(void)
{
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return "0.0.0.0";
    close(fd);
    return "::";
}

int listener_open(const char *address, GError **error)
{
    const char *port = NULL;
    g_autofree char *host = split_address(address, &port);
    if (!host) {
        fail_as(error, ERROR_USAGE,
                "cannot listen on \"%s\": expected HOST:PORT, [IPv6]:PORT or :PORT, with a port "
                "up to 65535",
                address);
        return -1;
    }

    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *found = NULL;
    int result = getaddrinfo(*host ? host : any_address(), port, &hints, &found);
    if (result != 0) {
        fail_with(error, "cannot listen on %s: %s", address, gai_strerror(result));
        return -1;
    }

    /* If the port is in use, do not try the name's next address: clients would reach the other
     * program. */
    int fd = -1, cause = 0;
    for (struct addrinfo *at = found; at && fd < 0 && cause != EADDRINUSE; at = at->ai_next) {
        fd = listen_at(at);
        cause = errno;
    }
    freeaddrinfo(found);
    if (fd < 0)
        fail_with(error, "cannot listen on %s: %s%s", address, g_strerror(cause), cure_for(cause));
    return fd;
}

char *listener_address(int fd)
{
    struct sockaddr_storage address = { 0 };
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}
