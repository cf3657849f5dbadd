#include "auth.h"

#include "address.h"
#include "jvmpulse/clock.h"
#include "reply.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BEARER "Bearer "

struct cookie_name {
    char text[40];
};

/* A browser shares cookies among a host's ports, where each may be another collector. */
static struct cookie_name cookie_name(const struct request *request)
{
    const char *host = request_header(request, "Host");
    struct address address;
    struct cookie_name name = {"jvmpulse_session"};
    if (host && address_parse(host, &address) && address.port != ADDRESS_NO_PORT)
        (void)snprintf(name.text, sizeof(name.text), "jvmpulse_session_%d", address.port);
    return name;
}

static const char *session_of(const struct request *request)
{
    return MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND,
                                       cookie_name(request).text);
}

static int64_t now_seconds(void)
{
    return jp_epoch_millis() / 1000;
}

static bool is_signed_in(const struct request *request)
{
    const char *session = session_of(request);
    return session && keys_accept_session(request->service->keys, session, now_seconds());
}

/* Another scheme counts as no token: it is meant for a proxy in front. */
static const char *token_of(const struct request *request)
{
    const char *value = request_header(request, "Authorization");
    if (!value || strncasecmp(value, BEARER, strlen(BEARER)) != 0)
        return NULL;
    value += strlen(BEARER);
    return value + strspn(value, " ");
}

static struct refusal check_token(const struct request *request, enum right needed)
{
    const char *token = token_of(request);
    if (!token)
        return (struct refusal){MHD_HTTP_UNAUTHORIZED,
                                needed == RIGHT_POST
                                    ? "this collector needs a token, and none was sent"
                                    : "this collector needs a read token, and none was sent"};
    const enum right right = keys_judge_token(request->service->keys, token);
    if (right == RIGHT_NONE)
        return (struct refusal){MHD_HTTP_UNAUTHORIZED, "the token is not one of this collector's"};
    if (right < needed)
        return (struct refusal){MHD_HTTP_FORBIDDEN,
                                "an agent's token can only post records; use a read token"};
    return (struct refusal){0};
}

static enum right right_needed(enum route_id route)
{
    /* The page's files hold no data, and must load to offer the sign-in. */
    if (route == ROUTE_HEALTH || route == ROUTE_PAGE || route == ROUTE_SESSION)
        return RIGHT_NONE;
    return route == ROUTE_INGEST ? RIGHT_POST : RIGHT_READ;
}

struct refusal auth_check(const struct request *request)
{
    const enum right needed = right_needed(request->route);
    if (needed == RIGHT_NONE || !keys_are_required(request->service->keys))
        return (struct refusal){0};
    if (token_of(request) || !session_of(request))
        return check_token(request, needed);
    if (is_signed_in(request))
        return (struct refusal){0};
    return (struct refusal){MHD_HTTP_UNAUTHORIZED, "the session has ended; sign in again"};
}

static const char *session_state(const struct request *request, bool signed_in)
{
    if (!keys_are_required(request->service->keys))
        return "{\"required\":false,\"signedIn\":false}\n";
    return signed_in ? "{\"required\":true,\"signedIn\":true}\n"
                     : "{\"required\":true,\"signedIn\":false}\n";
}

enum MHD_Result auth_describe_session(struct request *request)
{
    /* A proxy that signs people in by itself may add the token to each request. */
    const bool may_read =
        token_of(request) ? !check_token(request, RIGHT_READ).status : is_signed_in(request);
    const char *state = session_state(request, may_read);
    return reply_bytes(request, MHD_HTTP_OK, "application/json", state, strlen(state));
}

/* The browser may speak TLS to a proxy in front. */
static bool is_over_tls(const struct request *request)
{
    const char *origin = request_header(request, "Origin");
    return request->service->tls || (origin && strncasecmp(origin, "https:", 6) == 0);
}

/* With no Path, the cookie goes to .../v1 alone, under whatever prefix a proxy adds. */
static enum MHD_Result reply_cookie(struct request *request, const char *session, int seconds)
{
    char cookie[256];
    (void)snprintf(cookie, sizeof(cookie), "%s=%s; Max-Age=%d; HttpOnly; SameSite=Strict%s",
                   cookie_name(request).text, session, seconds,
                   is_over_tls(request) ? "; Secure" : "");
    const char *state = session_state(request, seconds > 0);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(state), (void *)state, MHD_RESPMEM_PERSISTENT);
    if (response && !MHD_add_response_header(response, "Set-Cookie", cookie)) {
        MHD_destroy_response(response);
        return MHD_NO;
    }
    return reply_send(request, MHD_HTTP_OK, "application/json", response);
}

/* Takes only the token itself, so that a session cannot prolong itself. */
enum MHD_Result auth_sign_in(struct request *request)
{
    if (!keys_are_required(request->service->keys))
        return auth_describe_session(request);
    const struct refusal refusal = check_token(request, RIGHT_READ);
    if (refusal.status)
        return reply_error(request, refusal.status, "%s", refusal.cause);
    char session[KEYS_SESSION_SIZE];
    if (!keys_make_session(token_of(request), now_seconds() + KEYS_SESSION_SECONDS, session))
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot sign a session");
    return reply_cookie(request, session, KEYS_SESSION_SECONDS);
}

enum MHD_Result auth_sign_out(struct request *request)
{
    return reply_cookie(request, "", 0);
}
