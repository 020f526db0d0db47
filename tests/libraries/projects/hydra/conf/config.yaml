defaults:
  - optimiser: sgd
  - _self_
seed: 0
steps: ${oc.env:STEPS,3}
