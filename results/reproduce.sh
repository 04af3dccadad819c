#!/usr/bin/env bash
# Repeats the runs behind docs/results.md and docs/auto.md. Usage: reproduce.sh OUT [PART...]
# MIXNOISE_DATA must hold kather5k, and cifar10n/labels.csv as docs/results.md describes it.
set -euo pipefail
out=$1
shift
cell=(--alpha 0.4 --beta 0.25)
# Auto, against ENCOFA and the best of the others over Kather's six cells.
few=ce,encofa,ildr,auto

bench() {
  mixnoise bench "$2" --preset cpu --device cpu --out "$out/$1" "${@:3}"
}

study() {
  mixnoise study "$1" --preset cpu --device cpu --out "$out/$(basename "$1" .toml)" "${@:2}"
}

paper() {
  bench kather-cpu kather --methods ce,cmwnet,edm,encofa,ildr,pls,pnp
}

auto() {
  bench kather-cpu kather --methods auto
  bench kather-cpu kather --methods ce,encofa,auto --alpha 0
  study "$(dirname "$0")/auto-ablation.toml"
}

rivals() {
  bench kather-cpu kather --methods all "${cell[@]}"
}

ablations() {
  for name in table5 table6 table7 figure2; do
    study $name
  done
}

slides() {
  bench slides-cpu kather-slides --methods $few "${cell[@]}"
}

harder() {
  bench harder-cpu kather --methods $few "${cell[@]}" --open-labels look-alike
  bench harder-cpu kather --methods $few "${cell[@]}" --imbalance 20
}

human() {
  bench cifar10n-cpu "$MIXNOISE_DATA/cifar10n/labels.csv" --methods cmwnet,$few --seeds 0
}

long_tail() {
  study cmwnet-long-tail --seeds 0
  study cmwnet-transfer --seeds 0
}

frozen() {
  bench kather-frozen kather --preset frozen --methods ce,encofa,auto --alpha 0,0.4 --beta 0.25
}

probe() {
  for on in true false; do
    bench cifar10n-frozen "$MIXNOISE_DATA/cifar10n/labels.csv" --preset frozen --methods auto --seeds 110,111 \
      --set auto.probe=$on
  done
}

for part in ${*:-paper auto rivals ablations slides harder human long_tail frozen probe}; do
  "$part"
done
