# A plain WGAN-GP with one critic update a step, at ten times the paper's rates: what `fast` is measured against.
train:
  recipe: paper-wgan-gp
  critic_steps: 1
  generator_lr: 1e-3
  critic_lr: 1e-3
  latent_size: 64
  drift: 5e-4
