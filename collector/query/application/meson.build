foreach name : ['choice', 'gathering', 'grown_methods', 'held_records', 'matching', 'missing', 'report', 'stages']
  collector_sources += files(name + '.c')
endforeach
foreach name : ['changes', 'json', 'text', 'words']
  collector_sources += files('../../render/application_' + name + '.c')
endforeach
