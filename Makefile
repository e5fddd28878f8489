# SPDX-License-Identifier: MIT
# The front door. Meson builds; each target first installs what it lacks.

PREFIX ?= /usr/local
BUILD := $(CURDIR)/build
STAGE := $(BUILD)/stage
PYTEST := scripts/venv pytest

.PHONY: all install deb demo test test-slow test-sanitizers test-all lint bench clean
.NOTPARALLEL:

# Installed files find each other by relative paths, so one build serves the
# staging directory that the tests use and any PREFIX.
all:
	@scripts/need-packages build
	@test -f $(BUILD)/obj/build.ninja || meson setup $(BUILD)/obj
	@ninja -C $(BUILD)/obj
	@meson install -C $(BUILD)/obj --quiet --no-rebuild --only-changed --destdir $(STAGE)

install: all
	meson install -C $(BUILD)/obj --no-rebuild --destdir $(abspath $(DESTDIR)$(PREFIX))

# Builds the packages into build/deb, and installs none of them.
deb: all
	@scripts/need-packages deb
	@rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/anycall && cp -a debian $(BUILD)/deb/anycall
	cd $(BUILD)/deb/anycall && ANYCALL_SOURCE=$(CURDIR) dpkg-buildpackage -b --no-sign
	lintian --fail-on error,warning $(BUILD)/deb/*.changes

demo: all
	@scripts/demo $(BUILD)

test:
	@scripts/need-packages build vm test
	@$(MAKE) --no-print-directory all
	$(PYTEST) -m 'not slow'

test-slow: all
	@scripts/need-packages vm test slow
	@scripts/test-slow $(BUILD)

test-sanitizers: all
	@scripts/need-packages vm test slow
	@test -f $(BUILD)/sanitized/obj/build.ninja || meson setup $(BUILD)/sanitized/obj \
		-Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1
	@ninja -C $(BUILD)/sanitized/obj
	@meson install -C $(BUILD)/sanitized/obj --quiet --no-rebuild --only-changed \
		--destdir $(BUILD)/sanitized/stage
	$(PYTEST) -m 'not slow and not guest and not unsanitized' --build=$(BUILD)/sanitized

test-all: test test-slow

# The linters read generated headers, so they need a finished build.
lint: all
	@scripts/need-packages vm lint
	@scripts/lint

bench: all
	@scripts/need-packages vm bench
	@scripts/bench $(BUILD)

clean:
	rm -rf $(BUILD)
