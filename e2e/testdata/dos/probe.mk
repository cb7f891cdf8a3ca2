probe: $(PROBE_BIN)/echo.com

$(PROBE_BIN)/echo.com: ../e2e/testdata/dos/echo.s
	@mkdir -p $(@D)
	gcc -m32 -c -o $(BUILD)/echo.o $<
	ld -m elf_i386 -Ttext 0x100 --oformat binary -o $@ $(BUILD)/echo.o
