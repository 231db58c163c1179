package systemd

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// Account is the name of the service's user, and of its group.
const Account = "edged"

// StartHint says how to start the service.
const StartHint = "Start it with `sudo systemctl start edged`."

// The commands that stop and restart the service.
const (
	StopCommand    = "sudo systemctl stop edged"
	RestartCommand = "sudo systemctl restart edged"
)

// Owns reports whether a folder belongs to the service's user.
func Owns(dir string) bool {
	_, owned := accountOf(dir)
	return owned
}

func accountOf(dir string) (*user.User, bool) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, false
	}
	account, err := user.Lookup(Account)
	return account, err == nil && account.Uid == strconv.Itoa(int(info.Sys().(*syscall.Stat_t).Uid))
}

// ErrNotOwner is the error of [Become] for a user who cannot.
var ErrNotOwner = errors.New("the folder belongs to the service")

// Become makes this process the service's user for good, if that owns the folder.
// Root then leaves no file there that the service cannot read, and finds
// unreadable what the service would.
func Become(dir string) error {
	account, owned := accountOf(dir)
	if !owned || account.Uid == strconv.Itoa(os.Geteuid()) {
		return nil
	}
	if os.Geteuid() != 0 {
		return ErrNotOwner
	}
	if err := become(account); err != nil {
		return fmt.Errorf("cannot act as the user %s: %w", Account, err)
	}
	return nil
}

func become(account *user.User) error {
	groups, err := account.GroupIds()
	if err != nil {
		return err
	}
	var ids []int
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.Atoi(text)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	// In this order, since only root may change its groups.
	return errors.Join(syscall.Setgroups(ids[1:]), syscall.Setgid(ids[1]), syscall.Setuid(ids[0]))
}
