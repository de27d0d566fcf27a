#!/bin/bash
# Installs Chromium and its driver, for the tests of the console.
# shellcheck source=lab/cache.sh
. "$(dirname "$0")/cache.sh"

if hash chromedriver 2>/dev/null; then exit 0; fi
if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
  die "the tests need Chromium and chromedriver: install them, on Debian as chromium-driver"
fi
echo "lab: installing Chromium" >&2
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
  chromium-driver fonts-dejavu-core >/dev/null
