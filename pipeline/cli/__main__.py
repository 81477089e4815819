from wgan.pipeline.cli import main

main()
