stages:
  train:
    matrix:
      method: ${methods}
      seed: ${seeds}
    cmd: python train.py ${item.method} ${item.seed}
    deps: [train.py, methods.py, data.py]
    outs:
      - results/${item.method}-${item.seed}.json
  judge:
    cmd: python judge.py ${bound}
    deps: [judge.py, results]
    params: [bound]
    outs: [verdict.txt]
