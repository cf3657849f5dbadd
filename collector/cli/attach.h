/* jvmpulse attach: starts, changes or stops profiling in a running JVM. */
#pragma once

/* argv[0] is the command's name. Returns the exit code. */
int attach_main(int argc, char **argv);
