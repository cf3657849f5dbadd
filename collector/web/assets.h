/* The page's files, embedded in the binary by build.mjs. */
#pragma once

#include <stddef.h>

struct web_asset {
    const char *path;
    const char *content_type;
    const unsigned char *bytes;
    size_t size;
};

/* The file served at a URL's path ("/" is the page), or NULL. It lives as long as the program. */
const struct web_asset *web_asset_find(const char *path);

/* Every file, up to an entry whose path is NULL. */
extern const struct web_asset web_assets[];
