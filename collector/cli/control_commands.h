/* The commands that tell running JVMs what to do, through their collector. */
#pragma once

int record_main(int argc, char **argv);
int runs_main(int argc, char **argv);
int probe_main(int argc, char **argv);
