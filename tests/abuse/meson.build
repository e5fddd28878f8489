# SPDX-License-Identifier: MIT

# It runs only in guests, so it has no sanitized build.
if not sanitized
  executable('abuse-test', 'abuse.c', 'allocations.c', 'cgroup.c', 'race.c', 'worker.c',
    '../module/harness.c', '../module/programs.c',
    include_directories: include_directories('../module'),
    dependencies: [core_dep, fastcall_dep, libbpf, threads])
endif
