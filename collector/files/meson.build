collector_sources += files('file_source.c', 'input.c', 'line_reader.c')
