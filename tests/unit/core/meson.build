test('text', executable('test_text', 'test_text.c', dependencies: unit_deps))
test('histogram', executable('test_histogram', 'test_histogram.c', dependencies: unit_deps))
test('profile', executable('test_profile', 'test_profile.c', dependencies: unit_deps))
test('quick_json', executable('test_quick_json', 'test_quick_json.c', dependencies: unit_deps))
