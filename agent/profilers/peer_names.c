#include "profilers/peer_names.h"

#include "jvm/jvm.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "sampling/thread_names.h"
#include "support/status.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAMES_MAX 128
#define NAME_EXPIRY_NS (10 * 60 * JP_NANOS_PER_SECOND)
#define DELETED " (deleted)"

const struct label_key peer_label = {.name = "peer"};

/* The names in use. Each sort has its own, so that a crowd of clients cannot hide a database. */
static struct names {
    uint64_t hashes[NAMES_MAX];
    int64_t expiries[NAMES_MAX];
} servers, clients, files;

/* The TCP ports on which the process has been seen to listen. */
static uint8_t listening_ports[(UINT16_MAX + 1) / CHAR_BIT];

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

/* The bound on values. */

/* The name's index, or else that of one which has expired, or else -1. */
static int find_name(const struct names *names, uint64_t hash)
{
    const int64_t now = jp_monotonic_nanos();
    int expired = -1;
    for (int i = 0; i < NAMES_MAX; i++) {
        if (names->hashes[i] == hash)
            return i;
        if (expired < 0 && names->expiries[i] < now)
            expired = i;
    }
    return expired;
}

static uint64_t hash_name(const char *name)
{
    return hash_bytes(name, strlen(name)) | 1;
}

static bool would_be_added(const struct names *names, const char *name)
{
    const int index = find_name(names, hash_name(name));
    return index >= 0 && names->hashes[index] != hash_name(name);
}

static void admit(struct names *names, char name[PEER_SIZE])
{
    const int index = find_name(names, hash_name(name));
    if (index < 0) {
        snprintf(name, PEER_SIZE, LABEL_OTHER);
        status_dropped("peerLabels", 1);
        return;
    }
    names->hashes[index] = hash_name(name);
    names->expiries[index] = jp_monotonic_nanos() + NAME_EXPIRY_NS;
}

/* Files. */

/* A path that is too long keeps its end. */
static void name_path(const char *path, char name[PEER_SIZE])
{
    char masked[PATH_MAX];
    size_t length = (size_t)snprintf(masked, sizeof(masked), "%s", path);
    if (length > strlen(DELETED) && strcmp(masked + length - strlen(DELETED), DELETED) == 0)
        masked[length - strlen(DELETED)] = '\0';
    name_mask_ids(masked);
    length = strlen(masked);
    const char *kept = length < PEER_SIZE ? masked : masked + length - (PEER_SIZE - sizeof("..."));
    while (kept > masked && jvm_continues_character(kept))
        kept++;
    stpcpy(stpcpy(name, kept > masked ? "..." : ""), kept);
}

/* Sockets. */

static uint16_t port_of(const union address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohs(address->v4.sin_port);
    return address->any.sa_family == AF_INET6 ? ntohs(address->v6.sin6_port) : 0;
}

/* Returns the address's size, or 0. */
static socklen_t own_address(int fd, union address *address)
{
    socklen_t size = sizeof(*address);
    memset(address, 0, size);
    return getsockname(fd, &address->any, &size) == 0 ? size : 0;
}

static bool is_listening_port(uint16_t port)
{
    return listening_ports[port / CHAR_BIT] >> port % CHAR_BIT & 1;
}

static void find_listening_ports(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const int fd = jp_is_digit(entry->d_name[0]) ? (int)strtol(entry->d_name, NULL, 10) : -1;
        int listens = 0;
        socklen_t size = sizeof(listens);
        union address own;
        if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens &&
            own_address(fd, &own) && port_of(&own))
            listening_ports[port_of(&own) / CHAR_BIT] |= 1 << port_of(&own) % CHAR_BIT;
    }
    closedir(folder);
}

/* Java reaches IPv4 hosts through IPv6 sockets. Returns the end of the text. */
static char *name_host(const union address *address, char name[PEER_SIZE])
{
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    char host[INET6_ADDRSTRLEN] = "";
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host));
    else if (IN6_IS_ADDR_V4MAPPED(v6))
        inet_ntop(AF_INET, &v6->s6_addr[sizeof(*v6) - sizeof(struct in_addr)], host, sizeof(host));
    else
        inet_ntop(AF_INET6, v6, host, sizeof(host));
    return name + snprintf(name, PEER_SIZE, strchr(host, ':') ? "[%s]" : "%s", host);
}

/*
 * Nothing about a socket says that it was accepted, except that its own port is a listener's. To
 * find the listeners takes a system call for each descriptor, so that is done only for a new name.
 */
static bool name_remote_end(int fd, const union address *own, socklen_t size, char name[PEER_SIZE])
{
    union address peer;
    /* Unlike getpeername(), this also answers while the connection is being made. */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &peer, &size) != 0 || !port_of(&peer))
        return false;
    char *port = name_host(&peer, name);
    snprintf(port, sizeof(":65535"), ":%u", port_of(&peer));
    if (!is_listening_port(port_of(own)) && would_be_added(&servers, name))
        find_listening_ports();
    const bool is_accepted = is_listening_port(port_of(own));
    if (is_accepted)
        stpcpy(port, ":*");
    admit(is_accepted ? &clients : &servers, name);
    return true;
}

/* Of a connection's two ends, usually only the server's has a path. An abstract one gets an `@`. */
static bool name_unix_socket(int fd, const union address *own, socklen_t own_size,
                             char name[PEER_SIZE])
{
    const socklen_t unnamed = offsetof(struct sockaddr_un, sun_path);
    union address peer = {0};
    socklen_t size = sizeof(peer);
    if (getpeername(fd, &peer.any, &size) != 0 || (size <= unnamed && own_size <= unnamed))
        return false;
    char path[sizeof(peer.local.sun_path) + 1] = "";
    memcpy(path, size > unnamed ? peer.local.sun_path : own->local.sun_path,
           JP_MIN((size > unnamed ? size : own_size) - unnamed, sizeof(path) - 1));
    if (!path[0])
        path[0] = '@';
    name_path(path, name);
    admit(&servers, name);
    return true;
}

static bool name_socket(int fd, char name[PEER_SIZE])
{
    union address own;
    const socklen_t size = own_address(fd, &own);
    if (size && own.any.sa_family == AF_UNIX)
        return name_unix_socket(fd, &own, size, name);
    return size && port_of(&own) && name_remote_end(fd, &own, size, name);
}

/* Not fstat(), which would hang with the application on a file server that does not answer. */
bool descriptor_read(int fd, struct descriptor *descriptor)
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    const ssize_t size = readlink(link, descriptor->target, sizeof(descriptor->target) - 1);
    descriptor->fd = fd;
    descriptor->target[JP_MAX(size, 0)] = '\0';
    return size > 0;
}

bool descriptor_is_socket(const struct descriptor *descriptor)
{
    return strncmp(descriptor->target, "socket:", strlen("socket:")) == 0;
}

bool peer_name(const struct descriptor *descriptor, char name[PEER_SIZE])
{
    if (descriptor_is_socket(descriptor))
        return name_socket(descriptor->fd, name);
    if (strncmp(descriptor->target, "pipe:", strlen("pipe:")) == 0) {
        snprintf(name, PEER_SIZE, "[pipe]");
        return true;
    }
    if (descriptor->target[0] != '/')
        return false;
    name_path(descriptor->target, name);
    admit(&files, name);
    return true;
}
