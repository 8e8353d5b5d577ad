# Everything in `make test`, then the tests whose servers come from conda-forge.
.PHONY: test-all extra-scenarios

test-all: test
	@cd tests && $(PYTHON) -m support.conda
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/asan SANITIZE=address,undefined \
		CFLAGS='-O1 -g' extra-scenarios

# In one process, because each worker would start a Trino of its own.
extra-scenarios: all
	@$(PYTEST) -n 0 -m extra $(TESTS)
