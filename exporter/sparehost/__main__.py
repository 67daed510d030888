from sparehost.cli.main import main

main()
