# With classes and critics on a backbone's features, sized for 20 minutes of training on 2 cores.
name: fashion
data:
  source: sample:fashion-mnist
  conditional: true
train:
  steps: 25000
  batch_size: 16
  width: 32
  generator_lr: 1.5e-3
  critic_lr: 2e-3
  loss: wgan-lp
  warm_up: 200
  backbone: resnet18
  backbone_size: 32
  backbone_stages: 2
  sharpening: 1
  pixel_weight: 0.25
  lr_decay: 0.5
evaluate:
  features: dinov2
