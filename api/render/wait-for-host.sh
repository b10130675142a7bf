#!/bin/sh
# Ends once the host named by the first argument resolves.
until getent hosts "$1" || nslookup "$1" | grep '^Name:'; do sleep 1; done
