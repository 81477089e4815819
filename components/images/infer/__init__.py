"""What is decided once for a collection: by `wgan init`, or by a first run for the settings that are left out."""
