"""Training runs whose models are scored and dropped: what `wgan tune` and `wgan compare` are made of."""
