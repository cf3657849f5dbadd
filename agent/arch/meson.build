arch_sources = files('memory_sigsafe.c', host_machine.cpu_family() + '_sigsafe.c')
agent_sources += arch_sources
