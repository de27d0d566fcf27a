#!/bin/bash
# Joins the standard streams to a TCP port, where sshd forbids forwarding. Prints MARK once it is connected.
# Usage: dial.bash ADDRESS PORT MARK
exec 3<>"/dev/tcp/$1/$2" 4<&0 || exit
printf %s "$3"
# Whichever direction ends first ends the other: this one by the signal, the last one by closing the session.
{
  cat <&4 >&3
  kill $$
} >/dev/null 2>&1 &
exec cat <&3
