"""What the Trainer and the Evaluator both take: their arguments, and anyone's Examples."""
