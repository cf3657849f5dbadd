node = find_program('node', 'nodejs')
npm = find_program('npm')

web_bundle = custom_target(
  'web-bundle',
  input: 'build.mjs',
  output: 'bundle.c',
  depfile: 'bundle.d',
  depend_files: files('assets.h', 'package-lock.json', 'tsconfig.json'),
  command: [node, '@INPUT@', npm, '@OUTPUT@', '@DEPFILE@'],
)

web_sources = [web_bundle, files('assets.c')]
