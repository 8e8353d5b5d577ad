.PHONY: faults coverage mutants

# `make test` tries a few points of each fault loop; this tries them all.
faults: test-tools
	@$(MAKE) $(QUIET_AND_PARALLEL) all
	@FAULT_POINTS=all $(PYTEST) tests/fault

coverage: test-tools
	@scripts/install-packages coverage
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/coverage CC=gcc LDFLAGS=--coverage \
		CFLAGS='-O0 --coverage -fprofile-update=atomic' scenarios
	gcovr --filter 'sweep\.c' --filter core/ --fail-under-line 90 $(BUILD)/coverage

# RULES chooses some by a part of their names.
mutants: test-tools
	@$(PYTHON) tests/mutation/break_rules.py $(BUILD)/mutants $(RULES)
