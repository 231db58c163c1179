package statedb

import "sync"

// shelf is the place of a file that is made when it is first needed.
type shelf struct {
	path    string
	scratch bool

	mu   sync.Mutex
	file *file
	// users counts the spaces in a scratch file, which lasts only as long as they do.
	users  int
	closed bool
}

// existing returns the file, or nil if there is none yet.
func (s *shelf) existing() *file {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.file
}

// needed returns the file, which it may have to make. A scratch file is to be released.
func (s *shelf) needed() (*file, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.file == nil {
		f, err := createFile(s.path, s.scratch)
		if err != nil {
			return nil, err
		}
		s.file = f
	}
	s.users++
	return s.file, nil
}

// release frees a scratch space. What an error leaves behind goes with the file, which has no name.
func (s *shelf) release(f *file, name string) {
	s.mu.Lock()
	s.users--
	last := s.users == 0
	if last {
		s.file = nil
	}
	s.mu.Unlock()
	if last {
		_ = f.close()
	} else {
		_ = f.remove(name)
	}
}

func (s *shelf) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.file == nil {
		return nil
	}
	return s.file.close()
}
