configure_file(
  input: 'jvmpulse.service.in',
  output: 'jvmpulse.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
