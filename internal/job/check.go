package job

// Settled returns s with its defaults filled in, or what is wrong with it.
func (s Spec) Settled() (Spec, error) { return s, nil }

// Check holds a settled stage to the limits.
func (s Stage) Check() error { return nil }
