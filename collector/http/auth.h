/* What a request may do, by its bearer token or the page's cookie; and /v1/session. */
#pragma once

#include "request.h"

struct refusal {
    unsigned status; /* 0 if the request may go on. */
    const char *cause;
};

/* Goes by the request's `route`. One that is not named as open needs a read token. */
struct refusal auth_check(const struct request *request);

enum MHD_Result auth_describe_session(struct request *request);
enum MHD_Result auth_sign_in(struct request *request);
enum MHD_Result auth_sign_out(struct request *request);
