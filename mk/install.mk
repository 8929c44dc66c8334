# Installing and packaging, and the reference pages that the program writes.

PREFIX ?= /usr/local

.PHONY: install uninstall deb launcher-image docs

install: $(PROGRAM)
	@scripts/install "$(DESTDIR)$(PREFIX)" $(PROGRAM)

uninstall:
	@scripts/install "$(DESTDIR)$(PREFIX)" --remove

deb:
	@scripts/packages build deb
	+@$(COMPILE)
	@scripts/deb $(PROGRAM) $(VERSION)

launcher-image:
	@scripts/launcher/build $(DOCKER_BUILD_FLAGS)

docs: $(PROGRAM)
	@$(PROGRAM) generate commands >$(BUILD)/commands.md
	@sed '/^<!-- `make docs`/q' docs/configuration.md >$(BUILD)/configuration.md
	@$(PROGRAM) generate settings >>$(BUILD)/configuration.md
	@mv $(BUILD)/commands.md $(BUILD)/configuration.md docs/
