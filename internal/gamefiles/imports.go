package gamefiles

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// mostEntries bounds the tables of a damaged file.
const mostEntries = 4096

// UsableProxies returns those of Proxies that a Windows program loads as it starts, itself or through the DLLs beside it.
func UsableProxies(program string) ([]string, error) {
	ordinals, err := importsOf(program)
	if err != nil {
		return nil, fmt.Errorf("cannot read the imports of %s, which may be packed: %w", program, err)
	}
	var queue []string
	for name := range ordinals {
		queue = append(queue, name)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if slices.Contains(Proxies, queue[0]) {
			continue
		}
		more, _ := importsOf(Beside(program, queue[0])) // the system's DLLs are not there, and do not count
		for name, numbers := range more {
			if _, known := ordinals[name]; !known {
				queue = append(queue, name)
			}
			ordinals[name] = append(ordinals[name], numbers...)
		}
	}
	return slices.DeleteFunc(slices.Clone(Proxies), func(name string) bool {
		numbers, imported := ordinals[name]
		// Only one of winmm's ordinals is the same in every Windows, and so in the proxy.
		return !imported || name == "winmm.dll" && slices.ContainsFunc(numbers, func(n uint16) bool { return n != 2 })
	}), nil
}

// importsOf returns the DLLs that a file imports, in lower case, each with the ordinals that it asks of them. debug/pe
// passes over imports by ordinal, and so over a DLL that has only those.
func importsOf(path string) (map[string][]uint16, error) {
	file, err := pe.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var table uint32
	var thunkSize int
	switch header := file.OptionalHeader.(type) {
	case *pe.OptionalHeader32:
		table, thunkSize = header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress, 4
	case *pe.OptionalHeader64:
		table, thunkSize = header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress, 8
	}
	const descriptorSize = 20
	imports := map[string][]uint16{}
	for descriptor := range slices.Chunk(readAt(file, table, mostEntries*descriptorSize), descriptorSize) {
		field := func(i int) uint32 { return binary.LittleEndian.Uint32(descriptor[4*i:]) }
		if len(descriptor) < descriptorSize || field(3) == 0 {
			break
		}
		text, _, _ := bytes.Cut(readAt(file, field(3), 256), []byte{0})
		name, thunks := strings.ToLower(string(text)), field(0)
		if thunks == 0 { // as Borland's linker leaves it
			thunks = field(4)
		}
		imports[name] = append(imports[name], ordinalsIn(readAt(file, thunks, mostEntries*thunkSize), thunkSize)...)
	}
	return imports, nil
}

func ordinalsIn(thunks []byte, size int) (ordinals []uint16) {
	for thunk := range slices.Chunk(thunks, size) {
		if len(thunk) < size || bytes.Count(thunk, []byte{0}) == size {
			break
		}
		if thunk[size-1]&0x80 != 0 {
			ordinals = append(ordinals, binary.LittleEndian.Uint16(thunk))
		}
	}
	return ordinals
}

// readAt returns up to size bytes from an address in the loaded image.
func readAt(file *pe.File, address uint32, size int) []byte {
	for _, section := range file.Sections {
		if offset := address - section.VirtualAddress; address != 0 && offset < section.Size {
			data := make([]byte, size)
			read, _ := section.ReadAt(data, int64(offset)) // which fails at the section's end
			return data[:read]
		}
	}
	return nil
}
