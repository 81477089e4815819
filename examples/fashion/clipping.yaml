# wgan compare examples/fashion/clipping.yaml examples/fashion/penalty.yaml
name: fashion
data:
  source: sample:fashion-mnist
train:
  loss: wgan-clip
evaluate:
  features: resnet18
