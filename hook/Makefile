# Builds, tests and lints the hook. `probe` builds the program that the end-to-end tests run under it.
BIN := ../bin/windows
PROBE_BIN := ../bin/probe
BUILD := ../build/hook

MINGW32 := i686-w64-mingw32
MINGW64 := x86_64-w64-mingw32

.DEFAULT_GOAL := all
include libraries.mk

WARNINGS := -std=c11 -Wall -Wextra -Werror -Wconversion -Wshadow -Wvla $(LIBRARY_FLAGS)
WINDOWS_FLAGS := $(WARNINGS) -O2
LINUX_FLAGS := $(WARNINGS) -O2 -D_GNU_SOURCE -U_FORTIFY_SOURCE -fPIC -fvisibility=hidden -pthread
WINDOWS_LINK := -s -static-libgcc -Wl,--no-insert-timestamp,--dynamicbase,--nxcompat,--gc-sections
DLL_LIBRARIES := -lws2_32 -lmswsock -liphlpapi
NATIVE_FLAGS := $(WARNINGS) $(SANITIZED)

CORE := $(wildcard core/*.c)
GLUE := $(wildcard glue/*.c)
DLL := $(CORE) $(GLUE) $(filter-out windows/inject.c,$(wildcard windows/*.c))
PRELOAD := $(CORE) $(GLUE) $(wildcard linux/*.c)
TESTS := test/main.c $(wildcard test/*_test.c)
FUZZERS := $(patsubst test/%.c,$(BUILD)/%,$(wildcard test/fuzz*.c))
PROXIES := $(patsubst proxy/%.txt,%.dll,$(wildcard proxy/*.txt))
PROBE := ../e2e/testdata/probe
HEADERS := $(wildcard include/*.h core/*.h glue/*.h windows/*.h linux/*.h client/*.h test/*.h) mbedtls_config.h

# A few seconds' worth. For a longer search: make test FUZZ_FLAGS=-max_total_time=600
FUZZ_FLAGS ?= -runs=3000 -seed=1

.PHONY: all probe test lint format
.DELETE_ON_ERROR:
.SECONDARY:

all: $(foreach bits,32 64,$(BIN)/lanyard$(bits).dll $(BIN)/lanyard-inject$(bits).exe)
all: $(BIN)/libyaml-license.txt $(BIN)/mbedtls-license.txt
all: $(foreach bits,32 64,../bin/linux$(bits)/liblanyard.so)
all: $(foreach bits,32 64,$(addprefix $(BIN)/proxy$(bits)/,$(PROXIES) lanyard.asi))
probe: $(foreach bits,32 64,$(PROBE_BIN)/probe$(bits).exe $(PROBE_BIN)/late$(bits).dll)

$(BIN)/libyaml-license.txt: | $(YAML)
	install -D -m 644 $(YAML)/License $@

$(BIN)/mbedtls-license.txt: | $(MBEDTLS)
	install -D -m 644 $(MBEDTLS)/LICENSE $@

$(BUILD)/proxy/%.def: proxy/%.txt proxy/generate.awk
	@mkdir -p $(@D)
	awk -v make=def -f proxy/generate.awk $< >$@

$(BUILD)/proxy/%.S: proxy/%.txt proxy/generate.awk proxy/stubs.inc
	@mkdir -p $(@D)
	awk -v make=stubs -v dll=$* -f proxy/generate.awk $< >$@

define windows_rules
OBJECTS$1 := $(DLL:%.c=$(BUILD)/$1/%.o) $(LIBRARIES)/$1.a $(BUILD)/$1/wsock32.a

$(BUILD)/$1/%.o: %.c $(HEADERS) Makefile libraries.mk | $(LIBRARY_SOURCES)
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_FLAGS) -c -o $$@ $$<

$(BUILD)/$1/wsock32.a: windows/wsock32.def
	@mkdir -p $$(@D)
	$(MINGW$1)-dlltool --input-def $$< --output-lib $$@ --temp-prefix $$@

$(BIN)/lanyard$1.dll: $$(OBJECTS$1)
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_LINK) -shared -Wl,--kill-at -o $$@ $$^ $(DLL_LIBRARIES)

$(BIN)/proxy$1/%.dll: $(BUILD)/proxy/%.def $(BUILD)/proxy/%.S $(BUILD)/$1/proxy/forward.o $$(OBJECTS$1)
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_LINK) -shared -Wl,--kill-at -Iproxy -o $$@ $$^ $(DLL_LIBRARIES)

$(BIN)/proxy$1/lanyard.asi: $(BIN)/lanyard$1.dll
	install -D $$< $$@

$(BIN)/lanyard-inject$1.exe: $(BUILD)/$1/windows/inject.o $(BUILD)/$1/windows/loading.o
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_LINK) -municode -o $$@ $$^

$(BUILD)/$1/ordinals.a: $(PROBE)/ordinals$1.def
	@mkdir -p $$(@D)
	$(MINGW$1)-dlltool --input-def $$< --output-lib $$@ --temp-prefix $$@

$(PROBE_BIN)/early$1.dll $(PROBE_BIN)/late$1.dll: $(PROBE)/plugin.c $(BUILD)/$1/ordinals.a $(PROBE)/plugin.h
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_FLAGS) $(WINDOWS_LINK) -shared -o $$@ $$(filter-out %.h,$$^)

$(PROBE_BIN)/probe$1.exe: $(PROBE)/probe.c $(PROBE_BIN)/early$1.dll
	$(MINGW$1)-gcc $(WINDOWS_FLAGS) $(WINDOWS_LINK) -o $$@ $$^ -lws2_32 -liphlpapi
endef
$(foreach bits,32 64,$(eval $(call windows_rules,$(bits))))

define linux_rules
$(BUILD)/linux$1/%.o: %.c $(HEADERS) Makefile libraries.mk | $(LIBRARY_SOURCES)
	@mkdir -p $$(@D)
	gcc -m$1 $(LINUX_FLAGS) -c -o $$@ $$<

../bin/linux$1/liblanyard.so: $(PRELOAD:%.c=$(BUILD)/linux$1/%.o) $(LIBRARIES)/linux$1.a
	@mkdir -p $$(@D)
	gcc -m$1 -shared -s -pthread -Wl,-z,defs,-z,now,-z,nodelete,--gc-sections,--version-script=linux/exports.map -o $$@ $$^ -ldl
endef
$(foreach bits,32 64,$(eval $(call linux_rules,$(bits))))

include client/client.mk

# The programs of each further family of end-to-end tests.
include $(wildcard ../e2e/testdata/*/probe.mk)

$(BUILD)/native/%.o: %.c $(HEADERS) Makefile libraries.mk | $(LIBRARY_SOURCES)
	@mkdir -p $(@D)
	clang $(NATIVE_FLAGS) -c -o $@ $<

SIMULATED := $(patsubst %.c,$(BUILD)/native/%.o,$(CORE) $(wildcard test/fake_*.c)) $(LIBRARIES)/native.a

$(BUILD)/tests: $(TESTS:%.c=$(BUILD)/native/%.o) $(SIMULATED)
	clang $(SANITIZED) -o $@ $^

$(FUZZERS): $(BUILD)/%: $(BUILD)/native/test/%.o $(SIMULATED)
	clang $(SANITIZED) -fsanitize=fuzzer -o $@ $^

test: $(BUILD)/tests $(FUZZERS)
	for fuzzer in $(FUZZERS); do \
		$$fuzzer $(FUZZ_FLAGS) -max_len=256 -len_control=0 -artifact_prefix=$(BUILD)/ 2>$$fuzzer.log || \
			{ tail -n 60 $$fuzzer.log; exit 1; }; done
	@$(BUILD)/tests

ALL_C := $(wildcard core/*.c glue/*.c windows/*.c linux/*.c proxy/*.c test/*.c ../e2e/testdata/*/*.[ch]) $(HEADERS)
ALL_C += $(wildcard client/*.c examples/*.c ../e2e/testdata/*/*/*.[ch])

TIDY_EACH := xargs -n 1 | xargs -P $(shell nproc) -I {} ../scripts/tidy {} $(WARNINGS) -Iinclude

lint: | $(LIBRARY_SOURCES)
	clang-format --dry-run --Werror $(ALL_C)
	clang -x c++ -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -include include/lanyard_client.h /dev/null
	echo $(CORE) $(wildcard test/*.c examples/*.c) | $(TIDY_EACH)
	echo $(GLUE) $(CLIENT_PORTABLE) client/linux.c $(wildcard linux/*.c ../e2e/testdata/*/linux.c ../e2e/testdata/*/linux/*.c) | \
		$(TIDY_EACH) -D_GNU_SOURCE
	echo client/windows.c $(filter-out %/linux.c,$(wildcard windows/*.c proxy/*.c ../e2e/testdata/*/*.c ../e2e/testdata/*/windows/*.c)) | \
		$(TIDY_EACH) --target=$(MINGW64)

format:
	clang-format -i $(ALL_C)
