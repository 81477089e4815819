# About 6 minutes of training on 2 cores.
name: fashion
data:
  source: sample:fashion-mnist
train:
  steps: 15000
  generator_lr: 0.004
evaluate:
  features: resnet18
