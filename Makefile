# `make` builds $(BUILD)/claude-sandbox. The targets that run, test and install it are in mk/.

VERSION := 0.2.0

ifdef FUZZ
BUILD ?= build-fuzz
CC := clang
INSTRUMENT := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
CFLAGS ?= -O1 -g
else ifdef SANITIZE
BUILD ?= build-asan
INSTRUMENT := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS ?= -O1 -g
else
BUILD ?= build
FORTIFY := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
CFLAGS ?= -O2 -g
endif

# Each has the least version that `scripts/compatibility oldest` tests, as docs/install.md says.
LEAST_VERSIONS := libcurl:7.81 libcjson:1.7.14 libevent_core:2.1.12 libnghttp2:1.43 openssl:3.0 \
	libseccomp:2.5.1 libcap:2.44 libpcre2-8:10.36 zlib:1.2.11 ncursesw:6.2 vterm:0.1.4
LIBRARIES := $(foreach library,$(LEAST_VERSIONS),$(firstword $(subst :, ,$(library))))

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wcast-qual -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings $(if $(WERROR),-Werror)
HARDENING := -fstack-protector-strong -fstack-clash-protection -fPIE

CPPFLAGS_ALL = -Iinclude -Isrc -I$(BUILD)/generated -D_GNU_SOURCE -DVERSION='"$(VERSION)"' $(CPPFLAGS)
CFLAGS_ALL = -std=c11 $(WARNINGS) $(HARDENING) $(CFLAGS)
LDFLAGS_ALL = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
LDLIBS = $(shell pkg-config --libs $(LIBRARIES)) -pthread

PROGRAM := $(BUILD)/claude-sandbox
ARCHIVE := $(BUILD)/libsandbox.a

# An engine elsewhere may have the other processor. Without a cross compiler there is no init for it.
PROCESSOR := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
OTHER_PROCESSOR := $(filter-out $(PROCESSOR),x86_64 aarch64)
CROSS_CC ?= $(OTHER_PROCESSOR)-linux-gnu-gcc
CROSS_CFLAGS ?= -O2
CROSS_LIBC := $(filter /%,$(shell $(CROSS_CC) -print-file-name=libc.a 2>/dev/null))
INITS := $(BUILD)/init-$(PROCESSOR) $(if $(CROSS_LIBC),$(BUILD)/init-$(OTHER_PROCESSOR))
PAYLOADS := $(INITS) $(subst $(BUILD)/init-,$(BUILD)/loader-,$(INITS))

SOURCES := $(filter-out src/init/% src/cli/main.c,$(wildcard src/*/*.c src/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/generated/assets.o
COMMANDS := $(patsubst src/cli/cmd_%.c,%,$(sort $(wildcard src/cli/cmd_*.c)))
ASSETS := $(wildcard Dockerfile entrypoint.sh security/* assets/*)

INIT_BASE := alloc buf clock disk_usage error file path path_trace process say search_path socket \
	strv text thread units
INIT_PROTOCOL := channel frames inside_socket
INIT_MIRROR := draft inventory receive replica scan send server state_log transfer version watch wire
INIT_PROBE := cgroup claims file_watch free_space growth inside listeners messages read_watch \
	sensitive_path server vantage volume_meter watchlist
INIT_SOURCES := $(wildcard src/init/*.c) $(wildcard src/mux/*.c) $(INIT_BASE:%=src/base/%.c) \
	$(INIT_PROTOCOL:%=src/protocol/%.c) $(INIT_MIRROR:%=src/mirror/%.c) \
	$(INIT_PROBE:%=src/probe/%.c)
INIT_CFLAGS = $(CPPFLAGS_ALL) $(FORTIFY) -std=c11 $(WARNINGS) $(HARDENING) -ffunction-sections
INIT_LDFLAGS := -static-pie -s -Wl,-z,relro,-z,now,--gc-sections -pthread

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: all prerequisites unit unit-programs fuzzers clean FORCE
.SECONDARY: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c tests/fuzz/*.c))
.DELETE_ON_ERROR:

all: $(PROGRAM)

prerequisites:
	@scripts/prerequisites $(LEAST_VERSIONS) -- $(CC) $(CPPFLAGS)

$(PROGRAM): $(BUILD)/src/cli/main.o $(ARCHIVE)
	@$(CC) $(INSTRUMENT) $(LDFLAGS_ALL) -o $@ $^ $(LDLIBS)

$(ARCHIVE): $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

# The version and the flags are set here, and an update may change them alone.
$(BUILD)/%.o: %.c Makefile | $(BUILD)/generated/commands.inc prerequisites
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) $(CPPFLAGS_ALL) $(FORTIFY) $(CFLAGS_ALL) $(INSTRUMENT) -MMD -MP -c -o $@ $<

# Init runs in any image, so it is static, which rules out the sanitizers' runtimes.
$(BUILD)/init-$(PROCESSOR): $(INIT_SOURCES:%.c=$(BUILD)/static/%.o)
	@$(CC) $(INIT_LDFLAGS) -o $@ $^

$(BUILD)/init-$(OTHER_PROCESSOR): $(INIT_SOURCES:%.c=$(BUILD)/cross/%.o)
	@$(CROSS_CC) $(INIT_LDFLAGS) -o $@ $^

$(BUILD)/static/%.o: %.c Makefile | prerequisites
	@mkdir -p $(@D)
	@$(CC) $(INIT_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/cross/%.o: %.c Makefile | prerequisites
	@mkdir -p $(@D)
	@$(CROSS_CC) $(INIT_CFLAGS) $(CROSS_CFLAGS) -MMD -MP -c -o $@ $<

# A pod's first stage must be tiny, so it has no C library.
$(BUILD)/loader-%: src/init/loader/loader.c include/protocol/pod.h | prerequisites
	@mkdir -p $(@D)
	@$(if $(filter $*,$(PROCESSOR)),$(CC),$(CROSS_CC)) $(CPPFLAGS_ALL) -std=c11 $(WARNINGS) -Os \
		-ffreestanding -fno-stack-protector -nostdlib -static -s -Wl,-z,noexecstack -o $@ $<

$(BUILD)/generated/assets.o: scripts/embed.sh $(ASSETS) $(PAYLOADS)
	@sh scripts/embed.sh $(ASSETS) $(foreach file,$(PAYLOADS),$(notdir $(file))=$(file)) | \
		$(CC) -x assembler -c -o $@ -

# Rewritten only when the list changes.
$(BUILD)/generated/commands.inc: FORCE
	@mkdir -p $(@D)
	@printf 'COMMAND(%s)\n' $(COMMANDS) > $@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(BUILD)/test_%: $(BUILD)/tests/unit/test_%.o $(ARCHIVE)
	@$(CC) $(INSTRUMENT) $(LDFLAGS_ALL) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(ARCHIVE)
	@$(CC) $(INSTRUMENT) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

$(BUILD)/tests/%.o: WARNINGS = -Wall $(if $(WERROR),-Werror)

unit-programs: $(UNIT_TESTS)

unit: $(UNIT_TESTS)
	@failed=0; for test in $^; do $$test || failed=1; done; exit $$failed

ifdef FUZZ
fuzzers: $(FUZZERS)
else
fuzzers:
	@$(MAKE) --no-print-directory FUZZ=1 fuzzers
endif

clean:
	rm -rf build build-asan build-fuzz

-include $(wildcard mk/*.mk) $(shell find $(BUILD) -name "*.d" -type f 2>/dev/null)
