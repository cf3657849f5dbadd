/*
 * The calls that have lately ended with a sample inside, to be found by a sample's origin. A
 * request's samples name it. A timed call's are known by their thread and time, so that a probe
 * need not announce a call as it begins. All of this is for the window thread.
 */
#pragma once

#include "calls/calls.h"

#define SPAN_NOT_SLOW (-1)

/* Whose calls are meant: one request, or one method on one thread. */
struct span_key {
    int64_t owner;   /* The request, or the thread's Java id. */
    uint32_t family; /* 0 for a request; otherwise the method, with all its overloads. */
};

struct span {
    struct span_key key;
    int64_t start_ns;
    int64_t end_ns;
    uint32_t endpoint;
    int32_t slow;       /* Its index in this window's slow calls, or SPAN_NOT_SLOW. */
    uint32_t enclosing; /* How many places before it the call around it lies; or 0. */
    bool is_old;
};

/*
 * Starts a window with these calls. Those of the window before stay for this one, since a sample
 * can reach its table a little after its call has ended.
 */
void spans_renew(const struct ended_call *calls, size_t count, int64_t taken_ns);

/* As last given. A call that had not been reported by then may have ended since. */
int64_t spans_taken_ns(void);
/* When the first of this window's timed calls began, or INT64_MAX. */
int64_t spans_first_timed_start_ns(void);

/* The innermost call with that key that was under way at `nanos`, or NULL. A request needs no time.
 */
const struct span *span_at(struct span_key key, int64_t nanos);

/* The call with the same key that it lies in, as in a recursion; or NULL. */
static inline const struct span *span_around(const struct span *span)
{
    return span->enclosing ? span - span->enclosing : NULL;
}

/* Does nothing for a call without a sample. */
void spans_mark_slow(const struct ended_call *call, int32_t index);

/* The family of the timed method that has this frame, or 0. */
uint32_t family_of_frame(const char *name, size_t size);
/* Appends `package.Class.method`. */
void family_put_name(uint32_t family, struct jp_buffer *out);
