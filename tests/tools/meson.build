# SPDX-License-Identifier: MIT
shared_module('faults', 'faults.c', name_prefix: '', override_options: ['b_sanitize=none'])
