# The program and its library. Tests, lint, the demo and packaging are in mk/.
VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
PKG_CONFIG ?= pkg-config
JOBS ?= $(shell nproc)
QUIET_AND_PARALLEL = -s --no-print-directory -j$(JOBS)

# pkg-config name = Debian package
LIBRARIES := sqlite3=libsqlite3-dev libcurl=libcurl4-openssl-dev libcjson=libcjson-dev \
	libpq=libpq-dev libcrypto=libssl-dev

# S3 needs expat and Redis needs hiredis. Build with WITH_EXPAT=0 or WITH_HIREDIS=0 to do without.
WITH_EXPAT ?= 1
WITH_HIREDIS ?= 1
LIBRARIES += $(if $(filter 1,$(WITH_EXPAT)),expat=libexpat1-dev) \
	$(if $(filter 1,$(WITH_HIREDIS)),hiredis=libhiredis-dev)
SWITCHES := -DWITH_EXPAT=$(WITH_EXPAT) -DWITH_HIREDIS=$(WITH_HIREDIS)
OLDEST := 'sqlite3 >= 3.37' 'libcurl >= 7.80' 'libpq >= 14' 'libcrypto >= 3'
MODULES = $(foreach library,$(LIBRARIES),$(firstword $(subst =, ,$(library))))

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wformat=2 -Wvla -Wundef -Wno-overlength-strings
HARDENING_CFLAGS ?= -fstack-protector-strong -fstack-clash-protection -fPIE
HARDENING_LDFLAGS ?= -pie -Wl,-z,relro,-z,now
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
LIBRARY_CPPFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null))
LIBS := $(shell $(PKG_CONFIG) --libs $(MODULES) 2>/dev/null)
ALL_CPPFLAGS = -I. -I$(BUILD) -D_XOPEN_SOURCE=700 -D_DEFAULT_SOURCE -DORPHAN_SWEEP_VERSION='"$(VERSION)"' \
	$(SWITCHES) $(LIBRARY_CPPFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=c11 -pthread $(WARNINGS) $(WERROR) $(HARDENING_CFLAGS) $(SANITIZER_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(HARDENING_LDFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS)

SOURCES := sweep.c $(sort $(wildcard base/*.c cli/*.c cli/*/*.c core/*/*.c adapters/*.c adapters/*/*.c))
HEADERS := sweep.h $(sort $(wildcard base/*.h cli/*.h cli/*/*.h core/*/*.h adapters/*.h adapters/*/*.h))
EMBEDDED_SQL := $(sort $(wildcard sql/ledger/*.sql sql/statements/*.sql))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded_sql.o

.PHONY: all generated prerequisites clean
.DELETE_ON_ERROR:

all: $(BUILD)/orphan-sweep

generated: $(BUILD)/embedded_sql.h

prerequisites:
	@missing=; \
	command -v $(firstword $(CC)) >/dev/null || missing=" gcc libc6-dev"; \
	command -v $(PKG_CONFIG) >/dev/null || missing="$$missing pkg-config"; \
	for library in $(LIBRARIES); do \
		$(PKG_CONFIG) --exists "$${library%=*}" 2>/dev/null || missing="$$missing $${library#*=}"; \
	done; \
	[ -z "$$missing" ] || { echo "Missing. On Debian or Ubuntu: apt-get install$$missing" >&2; exit 1; }
	@$(PKG_CONFIG) --print-errors --exists $(OLDEST)

$(BUILD)/orphan-sweep: $(BUILD)/cli/main.o $(BUILD)/liborphan-sweep.a
	$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS) $(LDLIBS)

$(BUILD)/liborphan-sweep.a: $(filter-out $(BUILD)/cli/main.o,$(OBJECTS))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c | $(BUILD)/embedded_sql.h prerequisites
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# Turning a switch rebuilds what it affects.
SWITCH_STAMP := $(BUILD)/switches-$(WITH_EXPAT)$(WITH_HIREDIS)
$(filter $(BUILD)/adapters/s3/% $(BUILD)/adapters/redis/%,$(OBJECTS)): $(SWITCH_STAMP)
$(SWITCH_STAMP):
	@mkdir -p $(@D) && rm -f $(BUILD)/switches-* && touch $@

$(BUILD)/embedded_sql.o: $(BUILD)/embedded_sql.c | prerequisites
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c -o $@ $<

$(BUILD)/embedded_sql.h $(BUILD)/embedded_sql.c: scripts/embed-sql.awk $(EMBEDDED_SQL)
	@mkdir -p $(@D)
	awk -v output=$(suffix $@) -f scripts/embed-sql.awk $(EMBEDDED_SQL) < /dev/null > $@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
-include mk/*.mk
