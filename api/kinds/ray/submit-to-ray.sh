#!/bin/bash
# Submits the entry point $1 with the flags after it, shows the job's output, and ends as the job did. A job that
# an earlier submitter began is followed and not begun again. The entry point is a line of shell, as for KubeRay.
# With no argument, it only waits for the job that another has submitted.
(($#)) || followed=yes
entrypoint=$1
shift
id=$RAY_JOB_SUBMISSION_ID
at=(--address "http://$RAY_DASHBOARD_ADDRESS")
while :; do
    since=$SECONDS
    until ray job list "${at[@]}" >/dev/null 2>&1; do
        if ((SECONDS - since > 300)); then
            echo "Ray's dashboard at $RAY_DASHBOARD_ADDRESS has not answered for 5 minutes" >&2
            exit 1
        fi
        sleep 1
    done
    if ! state=$(ray job status "${at[@]}" "$id" 2>&1); then
        if [ -n "$followed" ]; then
            echo "Ray does not know the job $id: $state" >&2
            exit 1
        fi
        eval 'ray job submit "${at[@]}" --submission-id "$id" --no-wait "$@" --' "$entrypoint" || exit
    elif [ -n "$followed" ]; then
        case $state in
        *"Job '$id' succeeded"*) exit 0 ;;
        *"Job '$id' was stopped"*)
            echo "The job $id was stopped in Ray, which counts as complete"
            exit 0
            ;;
        *"Job '$id' failed"*)
            echo "$state" >&2
            exit 1
            ;;
        esac
    fi
    ray job logs "${at[@]}" --follow "$id"
    followed=yes
done
