#!/bin/sh
# Installs the pinned torch without CUDA, which PyPI's build for Linux brings at several GB.
# Where no CPU build can be had, it installs nothing, and the next `pip install` takes PyPI's.
set -eu
python=$1
index=${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}
wanted="$(grep '^torch==' "$(dirname "$0")/../constraints.txt")+cpu"

[ "$(uname -s)" = Linux ] || exit 0

# Without its dependencies, so that no other package comes from that index.
install() { "$python" -m pip install --quiet --no-deps "$@" "$wanted" 2>/dev/null; }

# pip's own sources come first: a mirror may hold the CPU build.
install || install --index-url "$index" --retries 1 --timeout 15 ||
  echo "No CPU build of torch came from $index. Taking PyPI's, with several GB of CUDA." >&2
