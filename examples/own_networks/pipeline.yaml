# wgan run -c examples/own_networks/pipeline.yaml
name: own-networks
data:
  source: sample:digits
  holdout: 0.2
  conditional: true
train:
  generator: digit_networks:generator
  critic: digit_networks:critic
  steps: 1500
  latent_size: 16
evaluate:
  features: random
  samples: 1000
