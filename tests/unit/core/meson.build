test('text', executable('test_text', 'test_text.c', dependencies: unit_deps))
