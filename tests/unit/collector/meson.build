foreach name : ['codec', 'guard']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka_dep, collector_dep]))
endforeach
