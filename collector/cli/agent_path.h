/* Where the agent that belongs to this command is. */
#pragma once

#define AGENT_FILE_NAME "libjvmpulse.so"

/*
 * The absolute path of `chosen` if that is not NULL, else of the agent beside this program, in its
 * build tree or under its installed prefix. The caller frees it. NULL, after a message, if none.
 */
char *agent_path_find(const char *chosen);
