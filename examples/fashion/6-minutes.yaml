# Sized for 6 minutes of training on 2 cores, from shorter runs. Its score has not been measured.
name: fashion
data:
  source: sample:fashion-mnist
train:
  steps: 15000
  generator_lr: 0.004
evaluate:
  features: resnet18
