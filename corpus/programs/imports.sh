# shellcheck shell=bash
# A cold `import pandas, scipy`, from an environment or from an image of it on the same mount.

IMPORT='import pandas, scipy.stats'

prepare() {
  cp -a "${PYTHON%/bin/*}/." venv
  mksquashfs venv venv.sqfs -quiet -no-progress -noI -noD -noF -noX
  mkdir image
}

slow() { venv/bin/python -c "$IMPORT"; }

mended() {
  # The mount goes with its namespace, as a container's does.
  unshare --mount sh -c "mount -o loop,ro venv.sqfs image && image/bin/python -c '$IMPORT'"
}
