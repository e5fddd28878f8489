# SPDX-License-Identifier: MIT
executable('sweep', 'sweep.c', dependencies: measure_dep)
