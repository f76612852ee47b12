dist_pkgdata_DATA += etc/events.ini

# Automake's own rules would overwrite, and remove, a file that has been edited.
EXTRA_DIST += etc/huddle.conf
installed_conf = $(DESTDIR)$(sysconfdir)/huddle/huddle.conf

install-data-local: install-conf
install-conf:
	$(MKDIR_P) '$(installed_conf).d'
	test -e '$(installed_conf)' || test -L '$(installed_conf)' || \
		$(INSTALL_DATA) '$(srcdir)/etc/huddle.conf' '$(installed_conf)'

uninstall-local: uninstall-conf
uninstall-conf:
	if cmp -s '$(srcdir)/etc/huddle.conf' '$(installed_conf)'; then rm -f '$(installed_conf)'; fi

.PHONY: install-conf uninstall-conf
