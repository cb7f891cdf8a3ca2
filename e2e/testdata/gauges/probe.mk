# The programs of the benchmarks.
GAUGES := ../e2e/testdata/gauges

.PHONY: gauges
gauges: $(addprefix $(PROBE_BIN)/,floor bulk pingpong pingpong.exe)

$(addprefix $(PROBE_BIN)/,floor bulk pingpong): $(PROBE_BIN)/%: $(GAUGES)/linux/%.c $(GAUGES)/gauge.h
	@mkdir -p $(@D)
	gcc $(WARNINGS) -O2 -D_GNU_SOURCE -pthread -o $@ $(filter %.c,$^)

$(PROBE_BIN)/pingpong: $(GAUGES)/pingpong.c $(GAUGES)/pingpong.h

$(PROBE_BIN)/pingpong.exe: $(addprefix $(GAUGES)/,pingpong.c windows/pingpong.c pingpong.h gauge.h)
	@mkdir -p $(@D)
	$(MINGW64)-gcc $(WINDOWS_FLAGS) $(WINDOWS_LINK) -o $@ $(filter %.c,$^) -lws2_32
