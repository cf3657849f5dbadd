#pragma once

#include "query/listing.h"
#include "render/json_writer.h"

/* A process in its brief form, as an element of an array. Returns 0 or -ENOMEM. */
int write_brief_process(struct json_writer *json, const struct listed_process *process);
