/* HOST:PORT, as --listen and the Host header write it, and the socket that listens there. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#define ADDRESS_NO_PORT (-1)
#define ENDPOINT_TEXT_SIZE 80

struct address {
    char host[256]; /* Without the brackets of an IPv6 address. Empty in ":4747". */
    int port;
};

struct endpoint {
    struct sockaddr_storage storage;
    socklen_t size;
};

bool address_parse(const char *text, struct address *out);

/* An empty host means every IPv4 address. Returns 0 or a code for gai_strerror(). */
int address_resolve(const struct address *address, struct endpoint *out);

bool endpoint_is_loopback(const struct endpoint *endpoint);

/* Returns the socket or a negative errno. Port 0 is replaced with the port that was picked. */
int endpoint_listen(struct endpoint *endpoint);

/* Writes "127.0.0.1:4747" or "[::1]:4747". */
void endpoint_format(const struct endpoint *endpoint, char *text, size_t size);
