#!/bin/sh
# Makes sure that a Quarto is at hand: one on PATH, else conda-forge's, else the quarto-cli package.
set -eu
version=$1

for quarto in "${HELDOUT_QUARTO:-quarto}" .tools/bin/quarto .venv/bin/quarto; do
  if "$quarto" --version >/dev/null 2>&1; then exit 0; fi
done

for conda in micromamba mamba conda; do
  if command -v "$conda" >/dev/null; then
    "$conda" create --yes --quiet --prefix "$PWD/.tools/quarto" --override-channels \
      --channel conda-forge "quarto=$version"
    # conda-forge's build runs only with the variables that activation sets.
    mkdir -p .tools/bin
    cat >.tools/bin/quarto <<'LAUNCHER'
#!/bin/bash
export CONDA_PREFIX="$(cd "$(dirname "$0")/../quarto" && pwd)"
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done
exec "$CONDA_PREFIX/bin/quarto" "$@"
LAUNCHER
    chmod +x .tools/bin/quarto
    exit 0
  fi
done

.venv/bin/pip install "quarto-cli==$version"
