# The other side of clipping.yaml.
name: fashion
data:
  source: sample:fashion-mnist
train:
  loss: wgan-gp
evaluate:
  features: resnet18
