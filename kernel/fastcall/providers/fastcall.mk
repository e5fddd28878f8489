# SPDX-License-Identifier: GPL-2.0
# For a provider's Kbuild file: makes NAME.fn.h from NAME.fn.c, if the checker accepts it.

FASTCALL_DIR := $(dir $(lastword $(MAKEFILE_LIST)))..
# The directory that holds anycall/fastcall.h, in a checkout or in an installation.
ANYCALL_INCLUDE ?= $(firstword $(wildcard $(FASTCALL_DIR)/../../include \
					  $(FASTCALL_DIR)/../../../include))

ccflags-y += -I$(obj) -I$(ANYCALL_INCLUDE)
clean-files += *.fn.h

fastcall-headers := $(filter-out %.fn.h,$(wildcard $(src)/*.h)) \
		    $(wildcard $(ANYCALL_INCLUDE)/anycall/fastcall*.h)

$(obj)/%.fn.h: $(src)/%.fn.c $(fastcall-headers)
	$(Q)$(FASTCALL_DIR)/checker/fastcall-cc -I $(ANYCALL_INCLUDE) -o $@ $<
