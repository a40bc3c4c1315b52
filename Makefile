# A thin front for CMake and the test tools; docs/architecture.md describes the targets.
# Each target first installs what it lacks, and says so. SETUP=0 turns that off.
VENV ?= .venv
PREFIX ?= /usr/local
DIST ?= dist
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WORKERS ?= 2
WERROR ?= OFF
SETUP ?= 1
WINDOWS_LIBS ?= build/windows-libraries
AARCH64_LIBS ?= build/aarch64-libraries

export VENV
export WARPWHEEL := $(CURDIR)/build/warpwheel
need = $(if $(filter 0,$(SETUP)),@true,@setup/install.sh $(1))
in_venv = setup/in-venv.sh
configure = cmake -S . -G Ninja --log-level=WARNING -DWARPWHEEL_WERROR=$(WERROR)
cross_configure = $(configure) -B build/$@ -DCMAKE_TOOLCHAIN_FILE="$(CURDIR)/cmake/$(1).cmake" \
    -DCMAKE_PREFIX_PATH="$(abspath $(2))" -DWARPWHEEL_UNIT_TESTS=ON
pytest = $(in_venv) pytest -n $(WORKERS) --dist worksteal $(PYTEST_FLAGS)
c_files = $(shell find src tests -name '*.[ch]')

.PHONY: all setup install wheel sdist demo unit test test-all fuzz bench lint format clean
.PHONY: windows windows-check aarch64 cross-unit
.NOTPARALLEL:

all:
	$(call need,build)
	@$(configure) -B build
	@cmake --build build -j $(JOBS)

setup:
	$(call need,test-all lint)

install: all
	cmake --install build --strip --prefix "$(PREFIX)"

wheel: all
	$(call need,demo)
	rm -rf build/wheel
	@cmake --build build --target warpwheel-portable
	$(in_venv) python packaging/bootstrap.py build/warpwheel-portable build/wheel
	build/warpwheel repair build/wheel/*.whl --plat manylinux_2_17_$(shell uname -m) -o "$(DIST)"

sdist:
	$(call need,demo)
	$(in_venv) python packaging/bootstrap.py --sdist "$(DIST)"

windows: all
	$(call need,windows)
	@JOBS=$(JOBS) setup/cross-libraries.sh windows "$(WINDOWS_LIBS)"
	@$(call cross_configure,mingw,$(WINDOWS_LIBS))
	@cmake --build build/windows -j $(JOBS)
	$(in_venv) python packaging/bootstrap.py build/windows/warpwheel.exe build/windows build/warpwheel

windows-check:
	$(call need,windows)
	@cmake -S cmake/windows-check -B build/$@ -G Ninja --log-level=WARNING \
	    -DCMAKE_TOOLCHAIN_FILE="$(CURDIR)/cmake/mingw.cmake"
	@cmake --build build/$@ -j $(JOBS) -- -k 0

aarch64:
	$(call need,aarch64)
	@setup/cross-libraries.sh aarch64 "$(AARCH64_LIBS)"
	@$(call cross_configure,aarch64,$(AARCH64_LIBS))
	@cmake --build build/aarch64 -j $(JOBS)

# tests/product/test_platforms.py runs them.
cross-unit: windows aarch64
	@cmake --build build/windows -j $(JOBS) --target unit_tests
	@cmake --build build/aarch64 -j $(JOBS) --target unit_tests

demo: all
	$(call need,demo)
	rm -rf build/demo
	$(in_venv) build/warpwheel build examples/cuda-extension -o build/demo
	$(in_venv) python -m pip install --quiet --no-index --target build/demo/site build/demo/*.whl
	PYTHONPATH=build/demo/site $(in_venv) python -m saxpy

unit:
	$(call need,unit)
	@$(configure) -B build/sanitize -DCMAKE_BUILD_TYPE=Debug -DWARPWHEEL_SANITIZE=ON \
	    -DWARPWHEEL_UNIT_TESTS=ON
	@cmake --build build/sanitize -j $(JOBS) --target unit_tests
	cd build/sanitize && ctest -j $(JOBS) --output-on-failure --no-tests=error

test: all unit
	$(call need,test)
	$(in_venv) python .ci/check_calls.py build/sanitize
	$(pytest) -m "not slow"

test-all: all unit cross-unit
	$(call need,test-all)
	$(pytest)

fuzz: all
	$(call need,fuzz)
	@$(configure) -B build/fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
	    -DWARPWHEEL_SANITIZE=ON -DWARPWHEEL_FUZZ=ON
	@cmake --build build/fuzz -j $(JOBS) --target fuzz
	PYTHONPATH=tests $(in_venv) python -m fuzz build/fuzz/fuzz $(FUZZ_FLAGS)

# It times the program that the wheel ships, which starts sooner since it loads no library.
bench: WARPWHEEL := $(WARPWHEEL)-portable
bench: all
	$(call need,bench)
	@cmake --build build --target warpwheel-portable
	$(in_venv) python bench/builds.py $(CASES)
	$(if $(CASES),,$(in_venv) python bench/kernel_builds.py $(KERNEL_FLAGS))
	$(if $(CASES),,$(in_venv) python bench/matrix.py)
	$(if $(CASES),,$(in_venv) python bench/wheel_io.py)
	$(if $(CASES),,$(in_venv) python bench/wheel_io.py --ten-times)
	$(if $(CASES),,$(in_venv) python bench/merge.py)
	$(if $(CASES),,$(in_venv) python bench/many_files.py)
	$(if $(CASES),,$(in_venv) python bench/install.py)
	$(if $(CASES),,$(in_venv) python bench/any_command.py)
	$(if $(CASES),,$(in_venv) python bench/remote.py measure --clusters slurm)
	$(if $(CASES),,$(in_venv) python bench/remote.py replay build/bench-remote/flash-attn-slurm.json)

lint: all
	$(call need,lint)
	@echo clang-format; clang-format --dry-run --Werror $(c_files)
	$(in_venv) python .ci/check_layers.py
	$(in_venv) python .ci/check_errors.py src
	$(in_venv) ruff check .
	$(in_venv) mypy
	find src -name '*.c' | grep -Ev 'base/os/.*_(windows|macos)' \
	    | xargs -n 4 -P $(JOBS) clang-tidy -p build --quiet \
	    --extra-arg=-fno-caret-diagnostics

format: all
	$(call need,lint)
	@clang-format -i $(c_files)
	$(in_venv) ruff check --fix .
	build/warpwheel generate markdown > docs/commands.md

clean:
	rm -rf build dist
