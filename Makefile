# A thin front for Meson. SETUP=: keeps it from installing packages.
BUILD ?= build
SETUP ?= scripts/setup
PREFIX ?= /usr/local
# The system's own, since that is where its packages put pytest.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

.PHONY: all demo test-programs test test-runtimes test-kernels lint bench fuzz install deb clean

all: $(BUILD)/build.ninja
	ninja -C $(BUILD)

$(BUILD)/build.ninja:
	@$(SETUP) build
	meson setup $(BUILD) $(MESON_OPTIONS)

demo: all
	@demo/run $(BUILD)

test-programs: $(BUILD)/build.ninja
	meson configure $(BUILD) -Dtests=enabled
	ninja -C $(BUILD)

test:
	@$(SETUP) build test
	@[ "$(SETUP)" = : ] || scripts/setup-consumers
	@$(MAKE) --no-print-directory test-programs
	UNSPOOL=$(BUILD)/unspool PYTHON=$(PYTHON) scripts/run-tests -q -n auto --dist loadfile $(PYTEST_OPTIONS)

test-runtimes: all
	UNSPOOL=$(BUILD)/unspool RUNTIMES=$(BUILD)/runtimes PYTEST="$(PYTHON) -m pytest" scripts/test-runtimes $(ONLY)

# Records known stacks under Debian's own kernels, in qemu. It needs an x86-64 Debian machine.
test-kernels: all
	@$(SETUP) build cross kernels
	$(PYTHON) tests/kernels/boot.py amd64 $(BUILD)/unspool / $(BUILD)/kernels/amd64
	scripts/setup-aarch64 $(CURDIR)/build-aarch64
	$(MAKE) BUILD=build-aarch64 MESON_OPTIONS="--werror --cross-file build-aarch64/cross.ini"
	$(PYTHON) tests/kernels/boot.py arm64 build-aarch64/unspool build-aarch64/root $(BUILD)/kernels/arm64

lint:
	@$(SETUP) build test lint
	@$(MAKE) --no-print-directory test-programs
	PYTHON=$(PYTHON) scripts/lint $(BUILD)
	PYTHON=$(PYTHON) scripts/check-abi $(BUILD)

bench: all
	@$(SETUP) bench
	PYTHON=$(PYTHON) bench/run $(BUILD) $(ONLY)

fuzz:
	@$(SETUP) build test fuzz
	$(PYTHON) fuzz/run.py $(ONLY)

# Under sudo, Meson leaves files of root's in the build folder, which would stop the next build.
install: $(BUILD)/build.ninja
	meson configure $(BUILD) --prefix $(abspath $(PREFIX))
	DESTDIR=$(abspath $(DESTDIR)) meson install -C $(BUILD)
	@chown -hR --reference=$(BUILD) $(BUILD) 2>/dev/null || :

deb:
	@$(SETUP) build deb
	packaging/build-deb $(BUILD)/deb

clean:
	rm -rf $(BUILD)
