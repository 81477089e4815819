# Sized for 20 minutes of training on 2 cores, from shorter runs. Its score has not been measured.
name: fashion
data:
  source: sample:fashion-mnist
train:
  steps: 20000
  width: 32
  batch_size: 64
  generator_lr: 0.004
evaluate:
  features: resnet18
