# A thin front for the CMake presets and the scripts in tools/. See docs/building.md.
PRESET ?= release
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
BUILD := build/$(PRESET)
VENV := build/venv

# Tests run in other folders, so a relative path would not reach them.
ifdef TENON_TEST_DATA
override TENON_TEST_DATA := $(shell realpath -m "$(TENON_TEST_DATA)")
export TENON_TEST_DATA
endif

# Where ccache is installed, the presets and other checkouts share the objects that they have in common.
ifneq ($(shell command -v ccache),)
export CMAKE_CXX_COMPILER_LAUNCHER ?= ccache
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_NOHASHDIR ?= 1
export CCACHE_SLOPPINESS ?= pch_defines,time_macros
endif

.PHONY: demo deps configure build test test-full test-hpc web demo-web test-web bench bench-gpu coverage format lint clean
.PHONY: sealed test-sealed test-arm fuzz
.NOTPARALLEL:

demo: deps
	cmake --preset $(PRESET) --no-warn-unused-cli -DTENON_BUILD_TESTS=OFF -DTENON_BUILD_PYTHON=OFF
	cmake --build $(BUILD) -j $(JOBS) --target tenon_demo tenon_command
	$(BUILD)/bin/tenon-demo examples/surrogate/model.onnx

deps:
	@tools/install-system-packages build

configure:
	@tools/install-system-packages build test
	cmake --preset $(PRESET) $(CMAKE_ARGS)

build: configure
	cmake --build $(BUILD) -j $(JOBS)

test: build
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure --no-tests=error

test-full: configure
	@tools/install-system-packages browser fortran hip ccache
	@tools/install-python-packages $(VENV) bench full
	TENON_TEST_FULL=1 $(MAKE) test
	$(MAKE) test PRESET=sanitizers
	cmake --preset threads && cmake --build --preset threads -j $(JOBS) && ctest --preset threads
	$(MAKE) test-sealed test-arm
	$(MAKE) fuzz FUZZ_SECONDS=60

FUZZERS ?= onnx safetensors npy csv cache_entry
FUZZ_SECONDS ?= 1200
# Some seeds come from the random tests, which import the Python module.
fuzz: build
	@tools/install-system-packages build fuzz
	@tools/install-python-packages $(VENV) test
	cmake --preset fuzz && cmake --build --preset fuzz -j $(JOBS)
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python tests/fuzz/seeds.py build/fuzz/corpus
	echo $(FUZZERS) | xargs -n 1 -P $(JOBS) tools/fuzz build/fuzz $(FUZZ_SECONDS)

# With MODELS="a.onnx b.onnx" it also makes build/sealed-cut, which has only what those need.
sealed: deps
	cmake --preset sealed $(CMAKE_ARGS)
	cmake --build --preset sealed -j $(JOBS)
ifneq ($(strip $(MODELS)),)
	cmake --preset sealed-cut "-DTENON_SEALED_MODELS=$(subst $() ,;,$(strip $(MODELS)))" $(CMAKE_ARGS)
	cmake --build --preset sealed-cut -j $(JOBS)
endif

test-sealed: configure
	cmake --build $(BUILD) -j $(JOBS) --target tenon_python tenon_command
	TENON_TEST_SEALED=1 ctest --test-dir $(BUILD) -R '^pytest.sealed$$' --verbose --no-tests=error

test-arm:
	@tools/install-system-packages aarch64
	$(MAKE) test PRESET=aarch64
	@tools/install-python-packages $(VENV) test
	$(VENV)/bin/python bench/command_start.py \
	  qemu-aarch64 -L /usr/aarch64-linux-gnu build/aarch64/bin/tenon

# It turns MPI on in the build folder, where it then stays on.
test-hpc:
	@tools/install-system-packages build test fortran mpi
	cmake --preset $(PRESET) -DTENON_BUILD_MPI=ON $(CMAKE_ARGS)
	cmake --build $(BUILD) -j $(JOBS) --target tenon_shared tenon_command tenon_python \
	  stand_in_driver stand_in_nvrtc
	TENON_TEST_HPC=1 ctest --test-dir $(BUILD) -R '^pytest.hpc$$' --verbose --no-tests=error

# The npm package, in build/wasm/package.
web: deps
	@tools/install-system-packages node
	@tools/install-emscripten build/emscripten
	cmake --preset wasm --no-warn-unused-cli $(CMAKE_ARGS)
	cmake --build --preset wasm -j $(JOBS)

# For instance: make demo-web MODELS=~/models PORT=8080
demo-web: web
	node build/wasm/package/demo/serve.js $(if $(MODELS),"$(MODELS:~/%=$(HOME)/%)") --port $(or $(PORT),8000)

# With TENON_TEST_WEB=strict, a missing browser or adapter is a failure and not a skip.
test-web: configure web
	@tools/install-system-packages typescript web
	-@tools/install-system-packages browser
	@tools/install-python-packages $(VENV) web
	cmake --build $(BUILD) -j $(JOBS) --target tenon_python tenon_command
	TENON_TEST_WEB=$(or $(TENON_TEST_WEB),1) \
	  ctest --test-dir $(BUILD) -R '^pytest.web' -j $(JOBS) --verbose --no-tests=error

# For instance: make bench BENCH="dense --only tiny"
bench: configure
	@tools/install-system-packages fortran
	@tools/install-python-packages $(VENV) bench $(if $(filter all graph_networks forces quantised% float16 decoders startup% reads,$(or $(BENCH),all)),full)
	@tools/install-python-packages $(VENV) $(if $(filter all decoders,$(or $(BENCH),all)),decoders)
	$(if $(filter all %web,$(or $(BENCH),all)),-$(MAKE) web)
	cmake --build $(BUILD) -j $(JOBS) --target tenon_python tenon_command tenon_overhead
	PATH="$(abspath $(BUILD))/bin:$$PATH" PYTHONPATH=$(BUILD)/python \
	  $(VENV)/bin/python bench/run.py $(or $(BENCH),all --careful)

bench-gpu: configure
	@tools/install-python-packages $(VENV) full
	cmake --build $(BUILD) -j $(JOBS) --target tenon_python tenon_command
	PATH="$(abspath $(BUILD))/bin:$$PATH" PYTHONPATH=$(BUILD)/python \
	  $(VENV)/bin/python bench/gpu.py --generated
	PATH="$(abspath $(BUILD))/bin:$$PATH" PYTHONPATH=$(BUILD)/python \
	  $(VENV)/bin/python bench/gpu_sweep.py --generated
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python bench/gpu_graph_networks.py
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python bench/gpu_precisions.py
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python bench/gpu_quantised.py
	PYTHONPATH=$(BUILD)/python $(VENV)/bin/python bench/gpu_decoders.py

# Threads race on the counters, and gcov may then print a negative one.
coverage:
	@tools/install-system-packages coverage
	$(MAKE) test PRESET=coverage
	mkdir -p build/coverage/report
	gcovr build/coverage --delete --gcov-ignore-parse-errors --print-summary \
	  --html-details build/coverage/report/index.html \
	  --filter src/ --filter include/ --filter cli/ --filter bindings/

format:
	@tools/lint --fix

# clang-tidy reads the files that differ from the commit SINCE, or all of them without it.
lint: build
	@JOBS=$(JOBS) tools/lint $(BUILD) $(SINCE)

clean:
	rm -rf build
