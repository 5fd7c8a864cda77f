from xtriage.cli.main import main

main()
