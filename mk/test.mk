# Debian's own Python, which sees the packages that apt installs.
PYTHON ?= /usr/bin/python3
# The tests that `make test` hands to pytest, and further options for it.
TESTS ?= tests
PYTEST_FLAGS ?=
THREADED_TESTS := tests/scenario/test_night.py tests/scenario/test_stopping.py

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/unit/test_*.c)))
# Tests spend much of their time waiting for servers, so there are more workers than cores.
PYTEST = ORPHAN_SWEEP_BIN=$(BUILD)/orphan-sweep $(PYTHON) -m pytest -q \
	-n $(shell echo $$(($(JOBS) < 8 ? $(JOBS) + 1 : 8))) $(PYTEST_FLAGS)

.PHONY: test test-threads test-tools unit scenarios

test: test-tools
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/asan SANITIZE=address,undefined \
		CFLAGS='-O1 -g' scenarios

# ThreadSanitizer cannot start under the wide address randomization of recent kernels.
test-threads: test-tools
	@setarch -R $(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/tsan SANITIZE=thread \
		CFLAGS='-O1 -g' TESTS='$(THREADED_TESTS)' scenarios

test-tools:
	@scripts/install-packages build demo test
	@cd tests && $(PYTHON) -m support.node_server

unit: $(UNIT_TESTS)
	@for test in $^; do $$test || exit; done

scenarios: all unit
	@$(PYTEST) -m 'not extra' $(TESTS)

$(UNIT_TESTS): %: %.o $(BUILD)/liborphan-sweep.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) -lcmocka $(LDLIBS)

-include $(UNIT_TESTS:=.d)
