#!/usr/bin/env bash
# Repeats the runs behind docs/results.md and docs/auto.md. Usage: reproduce.sh OUT [PART...]
# MIXNOISE_DATA must hold kather5k, and cifar10n/labels.csv as docs/results.md describes it.
set -euo pipefail
out=$1
shift
cell=(--alpha 0.4 --beta 0.25)
rivals=${METHODS:-ce,encofa,ildr,auto}

bench() {
  mixnoise bench "$2" --preset cpu --device cpu --out "$out/$1" "${@:3}"
}

paper() {
  bench kather-cpu kather --methods ce,cmwnet,edm,encofa,ildr,pls,pnp
}

auto() {
  bench kather-cpu kather --methods auto
  bench kather-cpu kather --methods ce,encofa,auto --alpha 0
}

harder() {
  bench harder-cpu kather --methods "$rivals" "${cell[@]}" --open-labels look-alike
  bench harder-cpu kather --methods "$rivals" "${cell[@]}" --imbalance 20
  bench harder-cpu kather-slides --methods "$rivals" "${cell[@]}"
}

human() {
  bench cifar10n-cpu "$MIXNOISE_DATA/cifar10n/labels.csv" --methods "cmwnet,$rivals" --seeds 0
}

# After `human`, whose weighting net it borrows.
long_tail() {
  local task=(long-tail-cpu kather --noise symmetric --alpha 0.4 --beta 0 --imbalance 20 --seeds 0)
  local learnt=("$out"/cifar10n-cpu/exports/cmwnet-*-weight-net.safetensors)
  cp "${learnt[0]}" "$out/cifar10n-cpu/cifar10n.safetensors"
  bench "${task[@]}" --methods ce,cmwnet
  bench "${task[@]}" --methods cmwnet --set cmwnet.families=1
  bench "${task[@]}" --methods cmwnet --set cmwnet.soft_labels=false
  bench "${task[@]}" --methods cmwnet --set cmwnet.soft_labels=false --set cmwnet.families=1
  bench "${task[@]}" --methods cmwnet --set "cmwnet.weight_net=$out/cifar10n-cpu/cifar10n.safetensors"
}

frozen() {
  bench kather-frozen kather --preset frozen --methods ce,encofa,auto --alpha 0,0.2,0.4
}

ablation() {
  bench auto-ablation kather --preset "$(dirname "$0")/ablation.toml" "${cell[@]}" --seeds 103,104 --reference auto \
    --methods "auto$(sed -n 's/^\(no-[a-z_]*\) .*/,\1/p' "$(dirname "$0")/ablation.toml" | tr -d '\n')"
}

for part in ${*:-paper auto harder human long_tail frozen ablation}; do
  "$part"
done
