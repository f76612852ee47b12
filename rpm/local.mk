# With the spec in it, `rpmbuild -tb` builds straight from the tarball.
EXTRA_DIST += rpm/huddle.spec
