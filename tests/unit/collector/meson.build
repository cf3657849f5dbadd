foreach name : ['codec', 'guard', 'packing', 'rollup']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [cmocka_dep, collector_dep]))
endforeach

executable('clickhouse_driver', 'clickhouse_driver.c', dependencies: collector_dep)
