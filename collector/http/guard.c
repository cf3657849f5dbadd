#include "guard.h"

#include "address.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

static bool is_listed(const struct guard *guard, const char *authority)
{
    struct address address;
    if (!address_parse(authority, &address))
        return false;
    for (size_t i = 0; i < guard->host_count; i++) {
        if (strcasecmp(address.host, guard->hosts[i]) == 0)
            return true;
    }
    return false;
}

static bool is_known_host(const struct guard *guard, const char *authority)
{
    struct address address;
    struct in6_addr binary;
    if (!address_parse(authority, &address))
        return false;
    return strcasecmp(address.host, "localhost") == 0 ||
           inet_pton(AF_INET, address.host, &binary) == 1 ||
           inet_pton(AF_INET6, address.host, &binary) == 1 || is_listed(guard, authority);
}

static bool is_own_origin(const struct guard_request *request)
{
    /* The scheme is not compared, since a proxy in front may have ended TLS. */
    const char *separator = strstr(request->origin, "://");
    return separator && request->host && strcasecmp(separator + 3, request->host) == 0;
}

static bool is_header(const char *value, const char *expected)
{
    return value && strcasecmp(value, expected) == 0;
}

static bool is_from_other_site(const struct guard_request *request)
{
    if (request->origin && !is_own_origin(request))
        return true;
    const bool follows_link = !request->is_post && is_header(request->fetch_mode, "navigate");
    return !follows_link && (is_header(request->fetch_site, "cross-site") ||
                             is_header(request->fetch_site, "same-site"));
}

enum guard_verdict guard_check(const struct guard *guard, const struct guard_request *request)
{
    /* Browsers put Origin on every POST, so agents may reach a shared collector by any name. */
    const bool is_remote_agent = !guard->loopback && request->is_post && !request->origin;
    if (request->host && !is_remote_agent && !is_known_host(guard, request->host))
        return GUARD_UNKNOWN_HOST;
    return is_from_other_site(request) ? GUARD_OTHER_SITE : GUARD_PASS;
}
