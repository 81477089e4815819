"""The public Trainer and Evaluator, for pipelines other than ours: standard artifacts in and out, and no Survey."""
