# A thin front for Meson. SETUP=: keeps it from installing packages.
BUILD ?= build
SETUP ?= scripts/setup
PREFIX ?= /usr/local
# The system's own, since that is where its packages put pytest.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

SETUP_CONSUMERS = $(if $(filter :,$(SETUP)),:,scripts/setup-consumers)
RUN_TESTS = UNSPOOL=$(BUILD)/unspool PYTHON=$(PYTHON) scripts/run-tests -q -n auto --dist loadfile

.PHONY: all demo test-programs test test-all test-runtimes test-kernels lint bench fuzz install deb clean

all: $(BUILD)/build.ninja
	ninja -C $(BUILD)

$(BUILD)/build.ninja:
	@$(SETUP) build
	meson setup $(BUILD) $(MESON_OPTIONS)

demo: all
	@$(SETUP) demo
	@demo/run $(BUILD)

test-programs: $(BUILD)/build.ninja
	meson configure $(BUILD) -Dtests=enabled
	ninja -C $(BUILD)

test:
	@$(SETUP) build test
	@$(MAKE) --no-print-directory test-programs
	$(RUN_TESTS) $(PYTEST_OPTIONS)

test-all:
	@$(SETUP) build test test-all
	@$(SETUP_CONSUMERS) npm conda apt
	@$(MAKE) --no-print-directory test-programs
	$(RUN_TESTS) --fail-if-missing $(PYTEST_OPTIONS)

test-runtimes: all
	@$(SETUP) test
	UNSPOOL=$(BUILD)/unspool RUNTIMES=$(BUILD)/runtimes PYTEST="$(PYTHON) -m pytest" scripts/test-runtimes $(ONLY)

# Records known stacks under Debian's own kernels, in qemu. It needs an x86-64 Debian machine.
test-kernels: all
	@$(SETUP) build cross kernels
	$(PYTHON) tests/kernels/boot.py amd64 $(BUILD)/unspool / $(BUILD)/kernels/amd64
	scripts/setup-aarch64 $(CURDIR)/build-aarch64
	$(MAKE) BUILD=build-aarch64 MESON_OPTIONS="--werror --cross-file build-aarch64/cross.ini"
	$(PYTHON) tests/kernels/boot.py arm64 build-aarch64/unspool build-aarch64/root $(BUILD)/kernels/arm64

lint:
	@$(SETUP) build lint
	@$(MAKE) --no-print-directory test-programs
	PYTHON=$(PYTHON) scripts/lint $(BUILD)
	PYTHON=$(PYTHON) scripts/check-abi $(BUILD)

bench: all
	@$(SETUP) bench
	@$(SETUP_CONSUMERS) conda
	PATH="$$PATH:$(CURDIR)/build/consumers/conda/bin" PYTHON=$(PYTHON) bench/run $(BUILD) $(ONLY)

fuzz:
	@$(SETUP) build fuzz
	$(PYTHON) fuzz/run.py $(ONLY)

# Under sudo, Meson leaves files of root's in the build folder, which would stop the next build.
install: $(BUILD)/build.ninja
	meson configure $(BUILD) --prefix $(abspath $(PREFIX))
	DESTDIR=$(abspath $(DESTDIR)) meson install -C $(BUILD)
	@chown -hR --reference=Makefile $(BUILD) 2>/dev/null || :
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig

deb:
	@$(SETUP) build deb
	packaging/build-deb $(BUILD)/deb

clean:
	rm -rf $(BUILD)
