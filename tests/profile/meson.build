# SPDX-License-Identifier: MIT

# Built as users build them, and so never with sanitizers. Their bytes must not depend on
# where the checkout is, or the fuzzer's seed would not fix its inputs.
foreach name, compiler : {
  'gcc': [cc.cmd_array(), '-O2', '-g', '-fomit-frame-pointer'],
  'clang': [clang, '-O2', '-g', '-fomit-frame-pointer'],
  'unoptimized': [cc.cmd_array(), '-O0', '-gdwarf-4', '-no-pie'],
  'debug-frame': [clang, '-O2', '-g', '-fomit-frame-pointer', '-fno-asynchronous-unwind-tables'],
  'static': [cc.cmd_array(), '-O2', '-g', '-static'],
}
  custom_target('profile-workload-' + name, input: 'workload.c', output: 'workload-' + name,
    command: [compiler, '-D_GNU_SOURCE', '-pthread', '@INPUT@', '-o', '@OUTPUT@',
      '-fdebug-prefix-map=' + meson.project_build_root() + '=.'],
    build_by_default: true)
endforeach
