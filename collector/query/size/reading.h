/* Chooses the application that is to be sized, and reads the records of its members. */
#pragma once

#include "query/application/choice.h"
#include "query/size/members.h"

/* Returns 0, also if there is no application, or a negative errno. Either way, free both. */
int size_read(struct query *query, struct source *source, struct application_choice *choice,
              struct members *members, struct jp_error *error);
