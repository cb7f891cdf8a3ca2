# The parts of libyaml and mbedtls that the hook uses, as one archive for each target. Sources and archives are kept in
# the cache, the archives under a name that changes with this file, mbedtls's config and the compilers.
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/lanyard
YAML := $(CACHE)/libyaml
MBEDTLS := $(CACHE)/mbedtls
LIBRARY_SOURCES := $(YAML) $(MBEDTLS)
LIBRARIES := $(CACHE)/hook-libraries/$(firstword $(shell \
	{ cat libraries.mk mbedtls_config.h; gcc --version; $(MINGW64)-gcc --version; clang --version; } 2>/dev/null | cksum))

# For all that includes their headers.
LIBRARY_FLAGS := -isystem $(YAML)/include -isystem $(MBEDTLS)/include -iquote $(CURDIR) \
	-DMBEDTLS_CONFIG_FILE=\"mbedtls_config.h\"

YAML_PARTS := api reader scanner parser
MBEDTLS_PARTS := asn1parse asn1write base64 bignum chachapoly cipher cipher_wrap constant_time ecdh ecdsa ecp ecp_curves \
	hkdf md oid pem pk pk_wrap pkparse platform platform_util rsa rsa_internal sha1 sha256 sha512 ssl_ciphersuites \
	ssl_cli ssl_msg ssl_srv ssl_tls x509 x509_crt
# Every byte passes through these, and they are half as fast when built for size.
MBEDTLS_HOT_PARTS := chacha20 poly1305

# libyaml's own build would define the version, which nothing here asks for.
YAML_VERSION := -DYAML_VERSION_STRING='""' $(foreach part,MAJOR MINOR PATCH,-DYAML_VERSION_$(part)=0)

SANITIZED := -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fsanitize=fuzzer-no-link
SMALL := -Os -DNDEBUG -ffunction-sections -fdata-sections
COMPILE_32 := $(MINGW32)-gcc $(SMALL)
COMPILE_64 := $(MINGW64)-gcc $(SMALL)
COMPILE_linux32 := gcc -m32 $(SMALL) -fPIC -fvisibility=hidden
COMPILE_linux64 := gcc -m64 $(SMALL) -fPIC -fvisibility=hidden
COMPILE_native := clang $(SANITIZED)

$(LIBRARY_SOURCES):
	../scripts/fetch-library $(@F) $@

# The rename comes last, since other checkouts share the cache.
$(LIBRARIES)/%.a: | $(LIBRARY_SOURCES)
	@echo "building libyaml and mbedtls into $@"
	@mkdir -p $(@D) && work=$$(mktemp -d $@.XXXXXX) && trap 'rm -r $$work' EXIT && cd $$work && \
		$(COMPILE_$*) -w -c $(LIBRARY_FLAGS) $(YAML_VERSION) \
			$(YAML_PARTS:%=$(YAML)/src/%.c) $(MBEDTLS_PARTS:%=$(MBEDTLS)/library/%.c) && \
		$(COMPILE_$*) -w -c $(LIBRARY_FLAGS) -O2 $(MBEDTLS_HOT_PARTS:%=$(MBEDTLS)/library/%.c) && \
		ar rcs all.a *.o && mv all.a $@
