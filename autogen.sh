#!/bin/sh
# Generates ./configure in a git checkout. Release tarballs come with it.
set -eu
cd "$(dirname "$0")"
exec autoreconf --install
