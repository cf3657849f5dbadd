foreach name : ['build', 'compactor', 'figures', 'list', 'profile', 'profile_merge', 'pruning', 'survey']
  collector_sources += files(name + '.c')
endforeach
