TEST_SOURCES := $(sort $(wildcard tests/*/*.c))
SHELL_SCRIPTS = $(shell grep -rlE '^.!/bin/(ba)?sh|shellcheck shell=' scripts .ci cron debian)
TIDY_MARKS := $(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES) $(TEST_SOURCES))

.PHONY: lint lint-text lint-tidy format

lint:
	@scripts/install-packages build lint test
	@$(MAKE) $(QUIET_AND_PARALLEL) lint-text
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/gcc CC=gcc WERROR=-Werror all
	@$(MAKE) $(QUIET_AND_PARALLEL) BUILD=$(BUILD)/clang CC=clang WERROR=-Werror all lint-tidy
	@echo "Lint found nothing."

lint-text:
	clang-format --dry-run --Werror $(SOURCES) $(HEADERS) $(TEST_SOURCES) $(wildcard tests/*/*.h)
	@$(PYTHON) scripts/check-layout $(SOURCES) $(HEADERS)
	shellcheck $(SHELL_SCRIPTS)
	$(PYTHON) -m flake8 . scripts/check-layout
	mandoc -Tlint -Wwarning man/*.[1-9]

lint-tidy: $(TIDY_MARKS)

# The object stands for the source and the headers it includes.
$(TIDY_MARKS): $(BUILD)/%.tidy: $(BUILD)/%.o .clang-tidy
	clang-tidy --quiet $*.c -- -std=c11 $(ALL_CPPFLAGS) > $@ 2>&1 || { cat $@; exit 1; }

format:
	clang-format -i $(SOURCES) $(HEADERS) $(TEST_SOURCES) $(wildcard tests/*/*.h)
