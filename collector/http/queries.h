/* The GET routes under /v1/, which the query engine answers from the store. */
#pragma once

#include "request.h"

enum MHD_Result queries_answer(struct request *request);
