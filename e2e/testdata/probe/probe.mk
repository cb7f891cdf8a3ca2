# The probe's further families of commands.
define probe_family_rules
$(BUILD)/$1/probe/%.o: $(PROBE)/%.c $(PROBE)/probe.h
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_FLAGS) -c -o $$@ $$<

$(PROBE_BIN)/probe$1.exe: $(BUILD)/$1/probe/overlapped.o $(BUILD)/$1/probe/options.o
endef
$(foreach bits,32 64,$(eval $(call probe_family_rules,$(bits))))
