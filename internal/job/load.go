package job

import "errors"

// Load reads a job file.
func Load(path string) (Spec, error) { return Spec{}, errors.ErrUnsupported }
