#!/bin/sh
# A Slurm epilog: writes this node's profile of the job to SPOOL/JOB/, readable by the job's owner alone.
# Name it as `Epilog=` in slurm.conf, or call it from your own. Only root may be able to write to SPOOL.
spool=${IOLENS_SPOOL:-/var/spool/iolens}
PATH=$PATH:/usr/local/bin:/usr/bin:/bin

if [ "${1-}" != --detached ]; then
  # Slurm holds the node until an epilog and its output have ended, and drains the node if it fails.
  # Then it kills the process group. The pipe closes only once the child has left that.
  # shellcheck disable=SC2016 # The child expands it.
  setsid --fork sh -c 'exec timeout --kill-after=5 120 sh "$0" --detached >/dev/null' "$0" </dev/null 2>/dev/null | cat
  exit 0
fi

save() {
  folder=$spool/$SLURM_JOB_ID
  # With the time, since a job that is requeued keeps its id.
  file=$folder/${SLURMD_NODENAME:-$(uname -n)}.$(date +%s).iolens
  # So that the daemon has seen the job end.
  sleep 2
  # Only the owner's, since the history may hold an earlier job with this id.
  (umask 022 && mkdir -p "$folder") &&
    (umask 077 && iolens collect --local --job "$SLURM_JOB_ID" --user "$SLURM_JOB_UID" --output "$file") &&
    chown "$SLURM_JOB_UID" "$file"
}

save 2>&1 | logger --tag iolens-epilog
