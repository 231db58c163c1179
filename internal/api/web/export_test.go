package web

// Routes returns the options of each pattern.
func Routes() map[string][]string {
	all := map[string][]string{healthPattern: nil}
	for _, r := range routes {
		all[r.pattern] = r.options
	}
	return all
}

var ServeWithTimeouts = serve
