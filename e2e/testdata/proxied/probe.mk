PROXIED := $(foreach bits,32 64,$(PROBE_BIN)/proxied$(bits).exe)
probe: $(PROXIED)

$(PROXIED): $(PROBE_BIN)/proxied%.exe: ../e2e/testdata/proxied/proxied.c
	@mkdir -p $(@D)
	$(MINGW$*)-gcc $(WINDOWS_FLAGS) $(WINDOWS_LINK) -o $@ $< -lws2_32 -lversion -lwinmm -ldinput8 -ldxguid
