/* The application query as text for a terminal. */
#pragma once

#include "query/query.h"

query_renderer application_render_text;
