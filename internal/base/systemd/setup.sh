# Makes the service's user and folder. It changes nothing that is already so.
getent group edged >/dev/null || groupadd --system edged
getent passwd edged >/dev/null ||
	useradd --system --gid edged --home-dir {{.Dir}} --no-create-home --shell /usr/sbin/nologin edged
(umask 022 && mkdir -p {{.Dir}})
if [ "$(stat -L -c %U {{.Dir}})" != edged ]; then
	# The folder is new, or someone ran a node in it before there was a service.
	chown -R edged:edged {{.Dir}}/
	chmod 750 {{.Dir}}/
fi
# Not as root, which a link in that user's folder could lead elsewhere.
[ -e {{.Dir}}/data ] || [ -L {{.Dir}}/data ] ||
	setpriv --reuid edged --regid edged --clear-groups mkdir -m 2770 {{.Dir}}/data
