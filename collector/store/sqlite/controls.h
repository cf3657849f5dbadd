/* The table of runs and probes. */
#pragma once

#include "connection.h"
#include "store/store.h"

/* store_edit_controls() on the connection that writes. A failure sticks to it. */
void controls_edit(struct connection *connection, const char *process_uuid,
                   struct control_editor *editor);
