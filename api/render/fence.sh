# shellcheck shell=sh
# Fails once the time in the file $1 has passed, and then writes $3 to the file $2. Any other trouble passes.
read -r end <"$1"
if [ "$(date +%s)" -gt "$end" ]; then
    echo "$3" >"$2"
    exit 1
fi
