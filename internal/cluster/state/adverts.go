package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	advertKind = "advert"
	advertsDir = "adverts"
)

// Advert is a node's signed offer, with the certificate that proves it. This
// package checks neither: whoever loads one verifies it.
type Advert struct {
	Certificate []byte
	Body        []byte
	Signature   []byte
}

// Adverts holds each node's advert in a file of its own, so that one node's change does not rewrite them all.
type Adverts struct{ dir string }

// Adverts returns the folder's.
func (f Folder) Adverts() Adverts { return Adverts{f.Path(advertsDir)} }

func (a Adverts) file(node string) (File[Advert], error) {
	return File[Advert]{filepath.Join(a.dir, node), advertKind}, pki.CheckName(node)
}

// Names lists the nodes that have a saved advert.
func (a Adverts) Names() ([]string, error) {
	entries, err := os.ReadDir(a.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, disk.CannotRead(a.dir, err)
	}
	var names []string
	for _, e := range entries {
		if pki.CheckName(e.Name()) == nil {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

// Load returns the advert of a node that [Adverts.Names] lists.
func (a Adverts) Load(node string) (Advert, error) {
	file, err := a.file(node)
	if err != nil {
		return Advert{}, err
	}
	advert, found, err := file.find()
	if err == nil && !found {
		err = disk.CannotRead(file.path, fs.ErrNotExist)
	}
	return advert, err
}

// Save replaces a node's advert.
func (a Adverts) Save(node string, advert Advert) error {
	file, err := a.file(node)
	if err != nil {
		return err
	}
	return file.Save(advert)
}

// Remove forgets a node's advert, if there is one.
func (a Adverts) Remove(node string) error {
	file, err := a.file(node)
	if err != nil {
		return err
	}
	if err := os.Remove(file.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return disk.CannotWrite(file.path, err)
	}
	return nil
}
