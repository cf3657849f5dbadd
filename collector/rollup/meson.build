foreach name : ['build', 'cluster_records', 'compactor', 'events', 'figures', 'level_reading', 'list', 'plan', 'profile', 'profile_merge', 'pruning', 'reading', 'record_reading', 'slow_calls', 'spark_tasks', 'stack_reading', 'survey', 'sweep']
  collector_sources += files(name + '.c')
endforeach
