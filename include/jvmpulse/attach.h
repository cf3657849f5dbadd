/*
 * How `jvmpulse attach` and the agent talk. HotSpot's attach protocol carries 1 KiB in and a number
 * out, so the command names a private folder instead: the agent's options are JP_ATTACH_PREFIX and
 * its path. The request is a verb, a newline and options. The reply is lines for the user, and last
 * a line with the outcome. The two sides may be of different releases: change only by adding.
 */
#pragma once

#define JP_ATTACH_PREFIX "@attach-1:"
#define JP_ATTACH_REQUEST_FILE "request"
#define JP_ATTACH_REPLY_FILE "reply"
#define JP_ATTACH_MAX_BYTES (1 << 20)

#define JP_ATTACH_APPLY "apply"
#define JP_ATTACH_STOP "stop"

#define JP_ATTACH_STARTED "started"
#define JP_ATTACH_CHANGED "changed"
#define JP_ATTACH_STOPPED "stopped"
#define JP_ATTACH_IDLE "idle"       /* There was nothing to stop. */
#define JP_ATTACH_REFUSED "refused" /* An option is bad, and nothing has changed. */
#define JP_ATTACH_FAILED "failed"
