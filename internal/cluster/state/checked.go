package state

const checkedFile = "checked"

// Checked returns the notes of the labels and rules that were found to suit their
// tables' files. If they cannot be read, each is only checked again.
func (f Folder) Checked() (notes []string) {
	if _, err := load(f.Path(checkedFile), checkedFile, &notes); err != nil {
		return nil
	}
	return notes
}

// SaveChecked replaces those notes.
func (f Folder) SaveChecked(notes []string) error {
	return store(f.Path(checkedFile), checkedFile, notes)
}
