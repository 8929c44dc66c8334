# Targets that set the machine up first. Each installs its packages before it calls make again,
# because the build can't be planned until the compiler and the libraries are there.

FUZZ_SECONDS ?= 600
JOBS ?= $(shell nproc)
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
COMPILE = . scripts/common.sh && step "compiling" $(SUBMAKE) --silent

# clang 14 calls a variable unused when only its cleanup reads it. gcc's builds keep the warning.
ifdef FUZZ
INSTRUMENT += -Wno-unused-variable
endif

.PHONY: ready run demo test lint lint-files fuzz bench

ready:
	@scripts/packages build run
	+@$(COMPILE)
	@scripts/image

run: ready
	@scripts/open $(PROGRAM) "$${REPO:-.}"

demo: ready
	@scripts/open $(PROGRAM) --demo

test: ready
	@scripts/packages test
	@scripts/everyday-tools
	@scripts/service-tools
	@scripts/image-tools
	@scripts/cluster-tools
	@scripts/devcontainer-cli >/dev/null
	+@$(COMPILE) all unit-programs
	@failed=0; \
	$(MAKE) --no-print-directory unit || failed=1; \
	scripts/e2e $(PROGRAM) $(PYTEST_ARGS) || failed=1; \
	exit $$failed

lint:
	@scripts/packages build lint
	@$(MAKE) --no-print-directory lint-files

lint-files: $(BUILD)/generated/commands.inc
	@scripts/lint $(FILES) -- $(CPPFLAGS_ALL)

fuzz:
	@scripts/packages build fuzz
	+@$(COMPILE) fuzzers
	@scripts/fuzz $(FUZZ_SECONDS) $(TARGETS)

bench: ready
	@scripts/packages test bench
	@scripts/cluster-tools
	@scripts/bench $(PROGRAM) $(if $(QUICK),--quick) $(if $(SCALE),--scale $(SCALE)) \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(ROWS)
