dist_pkgdata_DATA += etc/events.ini
