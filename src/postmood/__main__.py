from postmood.cli.main import main

main()
