PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
INSTALL ?= install

SHARED = $(DESTDIR)$(DATADIR)/orphan-sweep
DOCUMENTS = $(DESTDIR)$(DATADIR)/doc/orphan-sweep
COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/orphan-sweep
INSTALL_DATA = $(INSTALL) -D -m 0644

.PHONY: install uninstall deb

install: all
	$(INSTALL) -D -t "$(DESTDIR)$(BINDIR)" $(BUILD)/orphan-sweep
	$(INSTALL_DATA) -t "$(DESTDIR)$(MANDIR)/man1" man/orphan-sweep.1
	$(INSTALL_DATA) -t "$(DESTDIR)$(MANDIR)/man5" man/orphan-sweep-catalog.5
	$(INSTALL_DATA) scripts/completion.bash "$(COMPLETION)"
	$(INSTALL_DATA) -t "$(SHARED)" docs/catalog.schema.json
	$(INSTALL_DATA) -t "$(SHARED)/supabase" sql/supabase/*.sql
	$(INSTALL_DATA) -t "$(DOCUMENTS)" docs/*.md
	$(INSTALL_DATA) -t "$(DOCUMENTS)/examples" docs/examples/*.* cron/*

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/orphan-sweep" "$(DESTDIR)$(MANDIR)/man1/orphan-sweep.1" \
		"$(DESTDIR)$(MANDIR)/man5/orphan-sweep-catalog.5" "$(COMPLETION)"
	rm -rf "$(SHARED)" "$(DOCUMENTS)"

# From a copy, because dpkg-buildpackage cleans the tree and writes into its parent.
deb:
	@scripts/install-packages build deb
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/source
	cp -a Makefile sweep.c sweep.h adapters base cli core cron debian docs man mk scripts sql \
		$(BUILD)/deb/source
	cd $(BUILD)/deb/source && env -u BUILD MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error,warning $(BUILD)/deb/*.changes
