#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "query/request.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static const char *parse_fraction(const char *at, int *millis)
{
    *millis = 0;
    if (at[0] != '.' || !isdigit((unsigned char)at[1]))
        return at;
    at++;
    for (int scale = 100; isdigit((unsigned char)*at); at++, scale /= 10)
        *millis += (*at - '0') * scale;
    return at;
}

static int parse_rfc3339(const char *text, int64_t *epoch_millis)
{
    struct tm parts = {0};
    const char *at = strptime(text, "%Y-%m-%d", &parts);
    if (!at || !*at || !strchr("Tt ", *at))
        return -EINVAL;
    at = strptime(at + 1, "%H:%M:%S", &parts);
    if (!at)
        return -EINVAL;
    int millis;
    at = parse_fraction(at, &millis);
    at = *at == 'z' ? at + 1 : strptime(at, "%z", &parts);
    if (!at || *at)
        return -EINVAL;
    const int month = parts.tm_mon;
    const int64_t shift = parts.tm_sec - parts.tm_gmtoff;
    parts.tm_sec = 0;
    *epoch_millis = (timegm(&parts) + shift) * 1000 + millis;
    /* timegm() moves a day such as 30 February into the next month. */
    return parts.tm_mon == month ? 0 : -EINVAL;
}

int parse_moment(const char *text, int64_t now_millis, int64_t *epoch_millis)
{
    const size_t digits = strspn(text, "0123456789");
    if (digits > 0 && text[digits] == '\0') {
        errno = 0;
        *epoch_millis = strtoll(text, NULL, 10);
        return errno == 0 ? 0 : -EINVAL;
    }
    if (text[digits] == '-')
        return parse_rfc3339(text, epoch_millis);
    int64_t age;
    if (jp_parse_duration(text, &age) != 0)
        return -EINVAL;
    *epoch_millis = now_millis - age / JP_NANOS_PER_MILLI;
    return 0;
}
