# A thin front for CMake. Each target installs the packages that it needs.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
PYTEST = /usr/bin/python3 -m pytest

.PHONY: build run test test-system test-browser test-gpu fuzz lint format bench install clean
.NOTPARALLEL:

build:
	@scripts/install-packages build
	@scripts/build build

run: build
	@scripts/demo $(ARGS)

test:
	@scripts/install-packages build test
	@scripts/build build -DJOBGAUGE_TESTS=ON
	@scripts/build build/sanitize -DJOBGAUGE_TESTS=ON -DJOBGAUGE_SANITIZE=ON
	cd build && ctest --output-on-failure -j $(JOBS)
	cd build/sanitize && G_SLICE=always-malloc ctest --output-on-failure -j $(JOBS)
	JOBGAUGE_BUILD=build $(PYTEST) -n $(JOBS) tests/cli
	JOBGAUGE_BUILD=build/sanitize $(PYTEST) -n $(JOBS) tests/cli

test-system:
	@scripts/install-packages build test system
	@scripts/build build -DJOBGAUGE_TESTS=ON
	JOBGAUGE_BUILD=build $(PYTEST) tests/system

test-browser:
	@scripts/install-packages build test browser
	@scripts/build build -DJOBGAUGE_TESTS=ON
	JOBGAUGE_BUILD=build $(PYTEST) tests/browser

fuzz:
	@scripts/install-packages build test fuzz
	tests/fuzz/run $(ARGS)

test-gpu:
	@scripts/install-packages build test
	@scripts/build build -DJOBGAUGE_TESTS=ON
	JOBGAUGE_BUILD=build $(PYTEST) tests/gpu

lint:
	@scripts/install-packages build test lint
	@scripts/build build/lint -DJOBGAUGE_TESTS=ON -DJOBGAUGE_WERROR=ON
	@scripts/lint build/lint

format:
	@scripts/install-packages lint
	@scripts/lint --format

bench:
	@scripts/install-packages build test bench browser
	@scripts/build build -DJOBGAUGE_TESTS=ON
	benchmarks/run $(ARGS)

install: build
	DESTDIR='$(DESTDIR)' cmake --install build --prefix '$(PREFIX)'

clean:
	rm -rf build
