# SPDX-License-Identifier: MIT

daemon_include = include_directories('.')

hooks_header = custom_target('hooks_object.h', input: bypass_hooks, output: 'hooks_object.h',
  command: ['sh', '-c', 'od -An -v -tu1 "$1" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@'],
  capture: true)

executable('anycalld',
  'client.c', 'closer.c', 'log.c', 'main.c', 'pages.c', 'programs.c', 'request.c', 'server.c',
  'store.c', 'trust.c', 'users.c', 'watch.c', hooks_header,
  dependencies: [bypass_dep, libbpf, dependency('libelf'), threads],
  c_args: ['-fstack-protector-strong'],
  link_args: ['-Wl,-z,relro,-z,now'],
  pie: true,
  install: true)

install_data('anycalld.service', install_dir: get_option('libdir') / 'systemd/system')
install_data('anycalld.bash', rename: 'anycalld',
  install_dir: get_option('datadir') / 'bash-completion/completions')
