"""The inputs that the Trainer and the Evaluator share: their arguments, and Examples from any pipeline."""
