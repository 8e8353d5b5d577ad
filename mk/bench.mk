# The parts of tests/bench/speed.py to measure; all if empty.
PARTS ?=

.PHONY: bench

bench: test-tools
	@$(MAKE) $(QUIET_AND_PARALLEL) all
	@cd tests && export ORPHAN_SWEEP_BIN=$(abspath $(BUILD))/orphan-sweep && status=0; \
		$(PYTHON) -m bench.speed $(PARTS) || status=1; \
		[ -n "$(PARTS)" ] || $(PYTHON) -m bench.report || status=1; \
		exit $$status
