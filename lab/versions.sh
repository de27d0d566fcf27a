# shellcheck shell=bash disable=SC2034
# The lab starts at OLD and is upgraded to NEW.
OLD=v1.33.4
NEW=v1.34.3
