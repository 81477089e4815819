# Sized for 2 minutes of training on 2 cores.
name: fashion
data:
  source: sample:fashion-mnist
train:
  steps: 4800
evaluate:
  features: resnet18
