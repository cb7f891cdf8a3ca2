# Turns a table of exports into the linker's list of them (-v make=def), or into their stubs (-v make=stubs -v dll=NAME).
BEGIN { print make == "def" ? "EXPORTS" : "#include \"stubs.inc\"\nproxy " dll }
/^#/ { next }
{
    for (i = 1; i <= NF; i++) {
        is_ordinal = $i ~ /^[0-9]+$/
        if (make == "def")
            print is_ordinal ? "stub_" $i " @" $i " NONAME" : $i " = stub_" $i
        else
            print (is_ordinal ? "by_ordinal " : "by_name ") $i
    }
}
