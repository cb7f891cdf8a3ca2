package main

import (
	"strings"
	"testing"
)

func TestABackupIsReadHoweverItWasSaved(t *testing.T) {
	for how, saved := range map[string]string{
		"as it is":              "{}\r\n",
		"by Notepad":            "\uFEFF{}\r\n",
		"by Windows PowerShell": "\xFF\xFE{\x00}\x00\r\x00\n\x00",
		"as big-endian UTF-16":  "\xFE\xFF\x00{\x00}\x00\r\x00\n",
		"by curl":               `{"backup": "{}\r\n"}`,
	} {
		if got, err := readBackup(strings.NewReader(saved)); got != "{}\r\n" || err != nil {
			t.Errorf("%s: got %q, %v", how, got, err)
		}
	}
}

func TestAHugeFileIsNotTakenForABackup(t *testing.T) {
	if _, err := readBackup(strings.NewReader(strings.Repeat(" ", maxBackup+1))); err == nil {
		t.Error("it was read")
	}
}
