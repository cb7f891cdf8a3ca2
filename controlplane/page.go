package controlplane

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
)

const (
	defaultPage = 100
	largestPage = 1000
)

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

func pageSize(asked int32) (int, error) {
	if asked < 0 {
		return 0, invalid("page_size", "is negative")
	}
	return min(int(cmp.Or(asked, defaultPage)), largestPage), nil
}

// page cuts one page out of items, which are sorted by key. A token is the last key given out, so paging
// misses and repeats nothing that stays in the list while others come and go.
func page[T any](req pageRequest, list string, items []T, key func(T) string) (_ []T, next string, _ error) {
	size, err := pageSize(req.GetPageSize())
	if err != nil {
		return nil, "", err
	}
	if req.GetPageToken() != "" {
		token, err := base64.RawURLEncoding.DecodeString(req.GetPageToken())
		last, ours := strings.CutPrefix(string(token), list+":")
		if err != nil || !ours {
			return nil, "", invalid("page_token", "is not one that this list gave out")
		}
		start, found := slices.BinarySearchFunc(items, last, func(item T, last string) int { return strings.Compare(key(item), last) })
		if found {
			start++
		}
		items = items[start:]
	}
	if len(items) > size {
		return items[:size], base64.RawURLEncoding.EncodeToString([]byte(list + ":" + key(items[size-1]))), nil
	}
	return items, "", nil
}
