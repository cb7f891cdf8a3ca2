# The programs that link the client library, built from what `make hook` gives an engine's author.
define linked_rules
probe: $(PROBE_BIN)/$2$1 $(PROBE_BIN)/$2$1.exe

$(PROBE_BIN)/$2$1: $3 $(CLIENT_BIN)/lanyard_client.h $(CLIENT_BIN)/linux$1/liblanyard_client.so
	@mkdir -p $$(@D)
	gcc -m$1 $(WARNINGS) -O2 -I$(CLIENT_BIN) -o $$@ $$< -L$(CLIENT_BIN)/linux$1 -llanyard_client \
		-Wl,-rpath,'$$$$ORIGIN/../client/linux$1'

$(PROBE_BIN)/$2$1.exe: $3 $(CLIENT_BIN)/lanyard_client.h $(PROBE_BIN)/lanyard_client$1.dll
	$(MINGW$1)-gcc $(WINDOWS_FLAGS) $(WINDOWS_LINK) -I$(CLIENT_BIN) -o $$@ $$< $(CLIENT_BIN)/windows/lanyard_client$1.lib
endef
$(foreach bits,32 64,$(eval $(call linked_rules,$(bits),linked,../e2e/testdata/linked/linked.c)))
$(foreach bits,32 64,$(eval $(call linked_rules,$(bits),lobby,examples/lobby.c)))

$(PROBE_BIN)/lanyard_client%.dll: $(CLIENT_BIN)/windows/lanyard_client%.dll
	install -D $< $@
