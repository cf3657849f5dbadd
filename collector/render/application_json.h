/* The application query's JSON. */
#pragma once

#include "query/query.h"

query_renderer application_render_json;
