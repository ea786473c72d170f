#!/bin/bash
# Runs a guest's command with its output on the second serial port, records its status and powers off.
exec 3<>/dev/ttyS1
stty -onlcr <&3
bash /run/job/command </dev/null >&3 2>&3 3>&-
echo $? >/run/job/status
# Changing a terminal's settings waits until its output has drained.
stty -onlcr <&3
echo o >/proc/sysrq-trigger
sleep infinity
