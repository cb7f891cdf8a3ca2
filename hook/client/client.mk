# The client library, from the hook's own objects and those of this folder.
CLIENT_BIN := ../bin/client
CLIENT_CORE := bytes carrier connection end flight flow fragments link log outbox seal search settings status tls wire
CLIENT_SYSTEMS := client/linux.c client/windows.c
CLIENT_PORTABLE := $(filter-out $(CLIENT_SYSTEMS),$(wildcard client/*.c))
client_sources = $(CLIENT_PORTABLE) client/$1.c $(CLIENT_CORE:%=core/%.c) glue/addresses.c glue/own_sockets.c \
	$(addprefix $1/,os_clock.c os_sockets.c os_trust.c)

all: $(CLIENT_BIN)/lanyard_client.h $(CLIENT_BIN)/mbedtls-license.txt

$(CLIENT_BIN)/lanyard_client.h: include/lanyard_client.h
	install -D -m 644 $< $@

$(CLIENT_BIN)/mbedtls-license.txt: $(BIN)/mbedtls-license.txt
	install -D -m 644 $< $@

# On Linux, nodelete does what windows.c does by pinning the DLL.
define client_rules
all: $(CLIENT_BIN)/linux$1/liblanyard_client.so $(CLIENT_BIN)/windows/lanyard_client$1.dll

$(CLIENT_BIN)/linux$1/liblanyard_client.so: $(patsubst %.c,$(BUILD)/linux$1/%.o,$(call client_sources,linux)) $(LIBRARIES)/linux$1.a
	@mkdir -p $$(@D)
	gcc -m$1 -shared -s -pthread -Wl,-z,defs,-z,now,-z,nodelete,--gc-sections,-soname,$$(@F) -o $$@ $$^

$(CLIENT_BIN)/windows/lanyard_client$1.dll: $(patsubst %.c,$(BUILD)/$1/%.o,$(call client_sources,windows)) $(LIBRARIES)/$1.a
	@mkdir -p $$(@D)
	$(MINGW$1)-gcc $(WINDOWS_LINK) -shared -Wl,--out-implib,$$(@:.dll=.lib) -o $$@ $$^ -lws2_32
endef
$(foreach bits,32 64,$(eval $(call client_rules,$(bits))))
