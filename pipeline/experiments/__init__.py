"""`wgan tune` and `wgan compare`, which train and score models but push none."""
