# Everything in `make test`, then the tests whose servers and libraries come from conda-forge.
ADAPTER_TESTS := tests/contract tests/live/test_races.py $(patsubst %,tests/scenario/test_%.py, \
	bad_stores connections d1 embedded_keys https isolation ledger night postgres postgrest_truth \
	released sifting sql_model sqlite templates undo_values)
NEWEST = $(shell cd tests && $(PYTHON) -m support.conda newest-libraries)

.PHONY: test-all test-versions extra-scenarios adapter-scenarios

test-all: test
	@cd tests && $(PYTHON) -m support.conda > /dev/null
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/asan SANITIZE=address,undefined \
		CFLAGS='-O1 -g' extra-scenarios
	@$(MAKE) --no-print-directory test-versions

# The newest libraries: built with gcc for the oldest PostgreSQL, and with clang for the newest.
WITH_NEWEST = PKG_CONFIG_PATH=$(NEWEST)/lib/pkgconfig $(MAKE) $(QUIET_AND_PARALLEL) \
	WERROR=-Werror CFLAGS=-O1 LDFLAGS=-Wl,-rpath,$(NEWEST)/lib
test-versions: test-tools
	@scripts/install-packages clang
	@POSTGRES=oldest $(WITH_NEWEST) BUILD=$(BUILD)/newest-gcc CC=gcc adapter-scenarios
	@POSTGRES=newest $(WITH_NEWEST) BUILD=$(BUILD)/newest-clang CC=clang adapter-scenarios
	@POSTGRES=newest $(WITH_NEWEST) BUILD=$(BUILD)/newest-clang CC=clang TESTS=tests/contract \
		extra-scenarios

# In one process, because each worker would start a Trino of its own.
extra-scenarios: all
	@$(PYTEST) -n 0 -m extra $(TESTS)

adapter-scenarios: all
	@echo "With $$($(PKG_CONFIG) --print-provides libcurl sqlite3 libpq | xargs)," \
		"$(CC) and the $(POSTGRES) PostgreSQL:"
	@$(PYTEST) -m 'not extra' $(ADAPTER_TESTS)
