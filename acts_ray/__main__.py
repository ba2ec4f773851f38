from acts_ray.cli.app import main

main()
