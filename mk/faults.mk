# `make test` tries a few points of each fault loop; this tries them all.
.PHONY: faults

faults: test-tools
	@$(MAKE) $(QUIET_AND_PARALLEL) all
	@FAULT_POINTS=all $(PYTEST) tests/fault
