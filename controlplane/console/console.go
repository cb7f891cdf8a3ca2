// Package console is the operators' web page. It is static, and calls the JSON API with the key that its user gives it.
//
// The browser runs page/ as it is written: main.js shows one view at a time, and refreshes it every two seconds.
package console

import (
	"embed"
	"net/http"
	"strings"
)

//go:embed page
var page embed.FS

const prefix = "/console/"

// policy lets the page load nothing from elsewhere, and makes the browser refuse to take any string for markup.
const policy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Has reports whether a URL's path is the console's.
func Has(path string) bool { return path == "/" || strings.HasPrefix(path, prefix) }

// Serve answers a request for such a path.
func Serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache")
	switch name := strings.TrimPrefix(r.URL.Path, prefix); name {
	case "":
		w.Header().Set("Location", "../") // relative, as a proxy may have put the API below a path
		w.WriteHeader(http.StatusFound)
	case "/":
		http.ServeFileFS(w, r, page, "page/index.html")
	default:
		if strings.HasSuffix(name, ".js") {
			w.Header().Set("Content-Type", "text/javascript; charset=utf-8") // whatever a Windows registry says
		}
		http.ServeFileFS(w, r, page, "page/"+name)
	}
}
