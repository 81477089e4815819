# The default recipe, which trains within 2 minutes on 2 cores. docs/performance.md has its scores.
name: fashion
data:
  source: sample:fashion-mnist
train:
  steps: 6000
evaluate:
  features: resnet18
