#pragma once

/* `jvmpulse import`. Returns the exit code. */
int import_main(int argc, char **argv);
