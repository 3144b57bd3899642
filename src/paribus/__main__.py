from paribus.cli.main import main

main()
