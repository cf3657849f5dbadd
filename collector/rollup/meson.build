foreach name : ['build', 'compactor', 'figures', 'list', 'plan', 'profile', 'profile_merge', 'pruning', 'reading', 'survey']
  collector_sources += files(name + '.c')
endforeach
