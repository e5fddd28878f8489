# SPDX-License-Identifier: MIT

executable('count', 'count.c')
