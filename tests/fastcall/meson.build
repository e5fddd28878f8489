# SPDX-License-Identifier: MIT

# It faults on purpose and runs only in guests, so it has no sanitized build.
if not sanitized
  executable('scenarios',
    'calls.c', 'edu.c', 'harness.c', 'memory.c', 'nvme.c', 'races.c', 'supervision.c',
    include_directories: include_directories('../../kernel/fastcall/lib'),
    dependencies: [fastcall_dep, threads])
endif
