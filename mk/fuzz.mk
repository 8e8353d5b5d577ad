# `make fuzz` runs each target for FUZZ_SECONDS and keeps its corpus for the next time.
# `make fuzz-brief` tries a fixed number of inputs from a fixed seed.
FUZZ_SECONDS ?= 60
FUZZ ?= $(patsubst tests/fuzz/%.c,%,$(sort $(wildcard tests/fuzz/*.c)))
FUZZERS = $(FUZZ:%=$(BUILD)/tests/fuzz/%)
FUZZ_MAKE = $(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
	SANITIZE=fuzzer-no-link,address,undefined

.PHONY: fuzz fuzz-brief fuzz-run $(FUZZERS:=.run)

fuzz:
	@scripts/install-packages build fuzz
	@$(FUZZ_MAKE) FUZZ_CORPUS=corpus FUZZ_FLAGS=-max_total_time=$(FUZZ_SECONDS) fuzz-run

fuzz-brief:
	@scripts/install-packages build fuzz
	@rm -rf $(BUILD)/fuzz/brief
	@$(FUZZ_MAKE) FUZZ_CORPUS=brief FUZZ_FLAGS='-seed=1 -runs=20000' fuzz-run

fuzz-run: $(FUZZERS:=.run)

$(FUZZERS:=.run): $(BUILD)/tests/fuzz/%.run: $(BUILD)/tests/fuzz/%
	@mkdir -p $(BUILD)/$(FUZZ_CORPUS)/$*
	@$< $(FUZZ_FLAGS) -max_len=4096 -timeout=10 -dict=tests/fuzz/words.dict -artifact_prefix=$<- \
		$(BUILD)/$(FUZZ_CORPUS)/$* tests/fuzz/seeds/$* > $<.log 2>&1 || { tail -40 $<.log; exit 1; }
	@echo "$*: $$(tail -1 $<.log)"

$(FUZZERS): %: %.o $(BUILD)/liborphan-sweep.a
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS) $(LDLIBS)

-include $(FUZZERS:=.d)
