/* jvmpulse serve. */
#pragma once

/* argv[0] is "serve". Runs until SIGTERM or SIGINT, and returns the exit code. */
int serve_main(int argc, char **argv);
