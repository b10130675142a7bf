#!/bin/sh
# Arguments: host, port, seconds. Ends once the port answers, and fails if it does not in time.
deadline=$(($(date +%s) + $3))
until nc -z "$1" "$2"; do
    [ "$(date +%s)" -lt "$deadline" ] || exit 1
    sleep 1
done
