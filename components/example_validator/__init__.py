"""ExampleValidator: stops a run whose images are unlike those of the served model."""
