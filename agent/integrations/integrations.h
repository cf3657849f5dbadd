/* The list of integrations. */
#pragma once

/* Hooks them into the folders below. Call once, before identity_init() and the profilers' load().
 */
void integrations_register(void);
