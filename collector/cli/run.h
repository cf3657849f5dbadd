#pragma once

/* `jvmpulse run`. Returns the exit code. */
int run_main(int argc, char **argv);
