# shellcheck shell=bash
# Four workers each take ten tasks of 0.1 s, and hold a lock through each task or only to note its result.

workers() {
  for worker in {1..4}; do
    for task in {1..10}; do
      "$1" "$worker $task"
    done &
  done
  wait
}

all_locked() { flock results.lock sh -c "sleep 0.1; echo $1 >>results"; }

note_locked() { sleep 0.1 && flock results.lock sh -c "echo $1 >>results"; }

slow() { workers all_locked; }

mended() { workers note_locked; }
