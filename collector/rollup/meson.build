foreach name : ['build', 'compactor', 'figures', 'list', 'plan', 'profile', 'profile_merge', 'pruning', 'reading', 'record_reading', 'stack_reading', 'survey', 'sweep']
  collector_sources += files(name + '.c')
endforeach
