#include "address.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool parse_port(const char *text, int *port)
{
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 5 || text[digits] != '\0')
        return false;
    *port = (int)strtol(text, NULL, 10);
    return *port <= UINT16_MAX;
}

bool address_parse(const char *text, struct address *out)
{
    const bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    const size_t size = strcspn(host, bracketed ? "]" : ":");
    if (size >= sizeof(out->host) || (bracketed && host[size] != ']'))
        return false;
    memcpy(out->host, host, size);
    out->host[size] = '\0';
    out->port = ADDRESS_NO_PORT;

    const char *rest = host + size + bracketed;
    return rest[0] == '\0' || (rest[0] == ':' && parse_port(rest + 1, &out->port));
}

int address_resolve(const struct address *address, struct endpoint *out)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char port[16];
    (void)snprintf(port, sizeof(port), "%d", address->port);
    struct addrinfo *found;
    const int code =
        getaddrinfo(address->host[0] ? address->host : "0.0.0.0", port, &hints, &found);
    if (code != 0)
        return code;

    /* Where a name has both, IPv4 is the one that every client tries. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found->ai_next; each; each = each->ai_next) {
        if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = each;
    }
    memcpy(&out->storage, chosen->ai_addr, chosen->ai_addrlen);
    out->size = chosen->ai_addrlen;
    freeaddrinfo(found);
    return 0;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    if (endpoint->storage.ss_family == AF_INET6) {
        struct sockaddr_in6 address;
        memcpy(&address, &endpoint->storage, sizeof(address));
        return IN6_IS_ADDR_LOOPBACK(&address.sin6_addr);
    }
    struct sockaddr_in address;
    memcpy(&address, &endpoint->storage, sizeof(address));
    return ntohl(address.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int endpoint_listen(struct endpoint *endpoint)
{
    struct sockaddr *address = (struct sockaddr *)&endpoint->storage;
    const int listener = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -errno;
    const int on = 1;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
        bind(listener, address, endpoint->size) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, address, &endpoint->size) == 0)
        return listener;
    const int cause = errno;
    close(listener);
    return -cause;
}

void endpoint_format(const struct endpoint *endpoint, char *text, size_t size)
{
    char host[64] = "?";
    char port[8] = "?";
    getnameinfo((const struct sockaddr *)&endpoint->storage, endpoint->size, host, sizeof(host),
                port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    (void)snprintf(text, size, endpoint->storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                   port);
}
