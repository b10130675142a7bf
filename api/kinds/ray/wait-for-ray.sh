#!/bin/sh
# Ends once the head at $1 answers.
until ray health-check --address "$1" >/dev/null 2>&1; do sleep 1; done
