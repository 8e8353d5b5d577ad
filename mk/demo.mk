.PHONY: demo

# A second make, because this one looked for the libraries before they were installed.
demo:
	@scripts/install-packages build demo
	@$(MAKE) $(QUIET_AND_PARALLEL) all
	@scripts/demo $(BUILD)/orphan-sweep $(BUILD)/demo
	@scripts/demo-year $(BUILD)/orphan-sweep $(BUILD)/demo/year
