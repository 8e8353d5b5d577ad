.PHONY: faults coverage mutants

# `make test` tries a few points of each fault loop and a few cases of the live model; this tries all
# points and many cases. The loops go first and apart, or one worker would be dealt most of them.
faults: test-tools
	@$(MAKE) $(QUIET_AND_PARALLEL) all
	@FAULT_POINTS=all $(PYTEST) tests/fault
	@LIVE_STEPS=10000 $(PYTEST) tests/live

coverage: test-tools
	@scripts/install-packages coverage
	@mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/coverage CC=gcc LDFLAGS=--coverage \
		CFLAGS='-O0 --coverage -fprofile-update=atomic' scenarios
	gcovr --filter 'sweep\.c' --filter base/ --filter core/ --fail-under-line 90 $(BUILD)/coverage

# RULES chooses some by a part of their names.
mutants: test-tools
	@$(PYTHON) tests/mutation/break_rules.py $(BUILD)/mutants $(RULES)
