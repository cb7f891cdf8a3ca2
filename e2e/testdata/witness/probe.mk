WITNESS := $(wildcard ../e2e/testdata/witness/*.[ch])

probe: $(PROBE_BIN)/witness32.exe $(PROBE_BIN)/witness64.exe

$(PROBE_BIN)/witness%.exe: $(WITNESS)
	@mkdir -p $(@D)
	$(MINGW$*)-gcc $(WINDOWS_FLAGS) $(WINDOWS_LINK) -o $@ $(filter %.c,$^) -lws2_32 -liphlpapi
